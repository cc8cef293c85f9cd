"""A real Gitea on loopback, with one user."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

from tests.support.tools import tool

_NOBODY = 65534  # Gitea refuses to run as root
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@dataclass
class Gitea:
    origin: str
    token: str

    def call(self, path, body=None):
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(f"{self.origin}/api/v1{path}", data, headers), timeout=60) as reply:
            return json.load(reply)

    def wait_for(self, path, body=None):
        """Gitea starts, and takes in a push, in the background."""
        for _ in range(600):
            with suppress(OSError):
                return self.call(path, body)
            time.sleep(0.1)
        return self.call(path, body)

    def remote(self, repo):
        return f"{self.origin.replace('//', f'//ci:{self.token}@')}/{repo}.git"


@contextmanager
def running_gitea():
    program = tool("gitea")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Not under pytest's folder, which no other user may enter.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = Path(folder, "custom/conf/app.ini")
        settings.parent.mkdir(parents=True)
        settings.write_text(_SETTINGS.format(port=port))
        variables = {"GITEA_WORK_DIR": folder, "HOME": folder, "PATH": os.environ["PATH"]}
        options = {"cwd": folder, "env": variables, "text": True}
        if os.geteuid() == 0:
            for path in (Path(folder), *Path(folder).rglob("*")):
                shutil.chown(path, _NOBODY, _NOBODY)
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}

        def run(command):
            return subprocess.check_output([program, *command.split()], **options)

        run("migrate")
        run(
            "admin user create --username ci --email ci@example.com --random-password "
            "--must-change-password=false"
        )
        token = run("admin user generate-access-token --username ci --scopes all --raw").split()[-1]
        with subprocess.Popen([program, "web"], stdout=subprocess.DEVNULL, **options) as process:
            try:
                gitea = Gitea(f"http://127.0.0.1:{port}", token)
                gitea.wait_for("/version")
                yield gitea
            finally:
                process.kill()
