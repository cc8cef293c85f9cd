"""Which certificates a secure connection trusts: the operating system's, as in a browser."""

import os
import ssl
import sys
from contextlib import suppress

import truststore

ADVICE = (
    "Check http or https. Add a private authority to the system's certificate store, or name its "
    "file in SSL_CERT_FILE."
)


def system_context() -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # On macOS and Windows truststore ignores these variables.
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if (file or folder) and sys.platform in ("darwin", "win32"):
        with suppress(OSError):  # like OpenSSL, so that a stale variable does not break plain HTTP
            context.load_verify_locations(file or None, folder or None)
    return context
