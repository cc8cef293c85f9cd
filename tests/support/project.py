"""A real git repository, and the real command run inside it."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from tests.support.forking import can_fork, run_forked

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = CHECKOUT.parent / "shared"

# The machine's CI variables, keys and git settings must not reach the command under test.
_INHERITED_BY_MISTAKE = re.compile(
    r"CI$|(CI|GIT|GITHUB|GITEA|GITLAB|FORGEJO|REGISTRY|AWS|AZURE|OTEL|PRE_COMMIT)_|.*_API_KEY$"
    r"|PYTHONDONTWRITEBYTECODE$"
)


def environment(**extra):
    kept = {name: v for name, v in os.environ.items() if not _INHERITED_BY_MISTAKE.match(name)}
    return {
        **kept,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.com",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.com",
        "AWS_EC2_METADATA_DISABLED": "true",
        "REGISTRY_DEBUG": "1",
        "COLUMNS": "120",
        **extra,
    }


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


class Project:
    def __init__(self, root):
        self.root = Path(root)

    def write(self, files):
        """Write {path: text or bytes}. Text is dedented, and None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = dedent(content).lstrip("\n").encode()
            path.write_bytes(content)

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def git(self, *arguments, env=None):
        done = self.execute(["git", *arguments], env=env)
        assert done.status == 0, done.output
        return done.stdout.strip()

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def branch(self, files=None, name="change"):
        """Start a branch with one commit."""
        self.git("checkout", "-q", "-b", name)
        return self.commit(files)

    def execute(self, command, cwd="", env=None, stdin=""):
        done = subprocess.run(
            [str(part) for part in command],
            cwd=self.root / cwd,
            env=environment(**env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, *arguments, cwd="", env=None, stdin=""):
        """Run `registry`. A traceback fails the test, whatever else it asserts."""
        if can_fork(env or {}):
            words, variables = list(map(str, arguments)), environment(**env or {})
            result = Result(*run_forked(words, self.root / cwd, variables, stdin))
        else:
            result = self.execute([sys.executable, "-m", "registry", *arguments], cwd, env, stdin)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        return result

    def start(self, *arguments, env=None):
        """Start `registry` without waiting for it."""
        return subprocess.Popen(
            [sys.executable, "-m", "registry", *arguments],
            cwd=self.root,
            env=environment(**env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def diff(self, *arguments, **options):
        return self.run("diff", "main..HEAD", "--format", "json", *arguments, **options)


def published_copy(folder):
    """The present work tree as a repository to install from, whatever state the checkout is in."""
    source = Project(folder)
    shutil.copytree(CHECKOUT / "registry", folder / "registry", ignore=lambda *_: ["__pycache__"])
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    source.git("init", "-q")
    source.commit()
    return source


def settings(server, extra=""):
    """A registry.toml whose default model is the scripted server. `extra` continues its table."""
    head = f'format = 1\n[models.default]\nname = "scripted"\nbase_url = "{server.url}"\n'
    return head + dedent(extra)
