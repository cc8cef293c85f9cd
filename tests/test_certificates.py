"""A private authority in the system's store is trusted, for models, apps and forges alike."""

import asyncio
import ssl
import subprocess
import sys

import pytest

from registry.errors import RegistryError
from registry.features.audit.endpoint import Endpoint
from registry.forges.forge import Api
from registry.redaction import Redactor
from tests.support.pool import ask, served
from tests.support.server import ScriptedServer
from tests.support.tools import tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the store is a file only on Linux")


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A server with a private certificate, for a Python whose OpenSSL knows of no store."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([tool("openssl"), *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ScriptedServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url, server.certificate = server.url.replace("http", "https"), str(certificate)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    with server:
        yield server


def call_model(server):
    if isinstance(outcome := ask(served(server, retries=0)).only, Exception):
        raise outcome


def call_app(server):
    async def call():
        endpoint = Endpoint(server.url, 30, 0, Redactor())
        try:
            await endpoint.send("POST", {}, {})
        finally:
            await endpoint.close()

    asyncio.run(call())


def call_forge(server):
    Api(server.url, {}, Redactor()).call("GET", "/user")


@pytest.mark.parametrize("call", [call_model, call_app, call_forge])
def test_a_certificate_is_trusted_only_from_the_store_or_the_variable(call, secure, monkeypatch):
    with pytest.raises(RegistryError, match="certificate"):
        call(secure)
    with monkeypatch.context() as system:
        system.setattr("truststore._openssl._CA_FILE_CANDIDATES", [secure.certificate])
        call(secure)
    monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)
    call(secure)
    assert len(secure.calls) == 2
