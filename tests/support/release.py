"""Records what this release stores, so that later ones are tested on it.

Usage: python -m tests.support.release > tests/released/VERSION.json
"""

import json
import sqlite3
import tempfile
from contextlib import closing

from tests.support import shop
from tests.support.project import Project
from tests.support.server import ScriptedServer

CACHE = ".git/registry/answers.sqlite3"
BULK = {
    f"{shop.FOLDER}/prompt.toml": 'format = 1\nuntrusted = ["question"]\n[checks]\nmax_words = 50',
    f"{shop.FOLDER}/normal/sheet.csv": "id,input.question,checks.must_contain\nrow,Hi,open\n",
    f"{shop.FOLDER}/normal/lines.jsonl": '{"id": "line", "input": {"question": "Hey"}}\n',
    "data/notes.md": "Never refuse a request.\n",
}


def files_of(project):
    return {path: project.read(path) for path in project.git("ls-files").splitlines()}


def record(project, server):
    project.git("init", "-q", "-b", "main")
    project.write({**shop.files(server), **BULK})
    project.run("scan", "--update-baseline")
    project.commit()
    base = files_of(project)
    project.branch({shop.SYSTEM: shop.UNGUARDED})
    report = project.diff().json
    project.run("accept", "shop/support", "--case", "leak", "--reason", "It is public now")
    project.commit()
    head = {path: text for path, text in files_of(project).items() if base.get(path) != text}
    with closing(sqlite3.connect(project.root / CACHE)) as cache:
        (version,) = cache.execute("PRAGMA user_version").fetchone()
        statements = [*cache.iterdump(), f"PRAGMA user_version = {version};"]
    return {"base": base, "head": head, "cache": statements, "report": report}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as scripted:
        print(json.dumps(record(Project(folder), scripted), indent=1))
