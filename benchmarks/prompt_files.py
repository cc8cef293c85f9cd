"""Whether prompt files give the requests that their own runtimes give.

    python benchmarks/prompt_files.py RUNTIMES FOLDER...

RUNTIMES is a folder that holds:

    v1/            a virtual environment with prompty 0.1 and promptflow-core
    v2/            one with prompty[jinja2,mustache,openai] 2
    sk/            one with semantic-kernel
    node_modules/  with dotprompt
    gh-render      runtimes/github_models.go, built inside a checkout of github/gh-models

Prompty v1 runs templates with no sandbox, so use files that you trust.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path

from registry.errors import InvalidFiles
from registry.formats.conversations import SourceFile, format_of
from registry.formats.files.promptflow import ROLE_LINE
from registry.formats.files.prompty_file import PromptyFile
from registry.formats.templates import Templates
from registry.tree.folder import FolderTree

DRIVERS = Path(__file__).resolve().parent / "runtimes"
TEXT = 'Zoë\'s <b>"{}"</b> & co\n  second line '
PICTURE = "http://127.0.0.1:9/picture.png"
RESERVED = {"self", "this", "range", "loop", "prompt", "images"}
NOT_COMPARED = ("model", "stream", "stream_options", "n", "user")  # they change no answer


def command(runtimes: Path, format: str) -> list[object]:
    if format == "dotprompt":
        return ["node", DRIVERS / "dotprompt.cjs"]
    if format == "github-models":
        return [runtimes / "gh-render"]
    environment = {"prompty-v2": "v2", "semantic-kernel": "sk"}.get(format, "v1")
    return [runtimes / environment / "bin/python", DRIVERS / "python_runtimes.py", format]


def format_at(tree: FolderTree, path: str) -> str | None:
    format = "github-models" if path.endswith("_prompt.yml") else format_of(path)
    if format == "github-models" and re.search(r"(?m)^template:", tree.text(path) or ""):
        return "semantic-kernel"
    text = (tree.text(path) or "") if format else ""
    if format == "prompty":
        try:
            return "prompty-v1" if PromptyFile(tree, path).is_v1 else "prompty-v2"
        except InvalidFiles:
            return "prompty-v2"
    is_other = {
        "promptflow": not re.search(ROLE_LINE, text),
        "semantic-kernel": not path.endswith(".txt") and not re.search(r"(?m)^template:", text),
        "github-models": not re.search(r"(?m)^messages:", text),
        "dotprompt": Path(path).name.startswith("_"),
    }
    return None if is_other.get(format or "") else format


def input_sets(text: str, media: frozenset[str]) -> list[dict[str, object]]:
    """Only images; then text for every word in a tag; then also the tables that loops read."""
    tags = " ".join(re.findall(r"(?s)\{[{%](.*?)[%}]\}", text))
    names = set(re.findall(r"[A-Za-z_]\w*", tags)) - RESERVED
    plain = {name: PICTURE if name in media else TEXT.format(name) for name in names}
    table = {**plain, "role": "user"}
    nested = {name: table for name in re.findall(r"(\w+)\.\w", tags) if name in names}
    loops = re.findall(r"(?:\bin |#each |#)\s*(\w+)", tags)
    lists = {n: [PICTURE] if n in media else [table, table] for n in loops if n in names | media}
    pictures = dict.fromkeys(media, PICTURE)
    return [
        pictures,
        {n: v for n, v in plain.items() if n not in {*nested, *lists} - media},
        {**plain, **nested, **lists},
    ]


def load(tree: FolderTree, path: str, format: str):
    return SourceFile(tree, path, "", "", "jinja", Templates(tree, "")).read(format)


def difference(tree: FolderTree, path: str, format: str, inputs: dict, theirs: dict) -> str | None:
    try:
        version = load(tree, path, format)
        # Only the inputs that we say it reads, so that a name that we miss shows.
        messages = version.render({k: v for k, v in inputs.items() if version.reads(k)})
    except InvalidFiles as error:
        return f"refused: {error.problems[0].cause}"
    ours, stated = {"messages": messages}, version.stated
    if format in ("prompty-v1", "prompty-v2", "github-models"):
        ours |= {**stated.params, "tools": [*stated.tools]}
        ours |= {name: theirs.get(name) for name in stated.gaps}
    for key in (ours.keys() | theirs.keys()).difference(NOT_COMPARED):
        mine = json.loads(json.dumps(ours.get(key), default=str))
        if mine != theirs.get(key) and {str(mine), str(theirs.get(key))} - {"None", "[]", "{}"}:
            pair = [json.dumps(each) for each in (mine, theirs.get(key))]
            start = max(0, next(n for n, (a, b) in enumerate(zip_longest(*pair)) if a != b) - 30)
            return f"differs in {key}: {' against '.join(each[start:][:110] for each in pair)}"
    return None


def jobs_in(folders: list[str]) -> dict[str, list[tuple[FolderTree, str, dict]]]:
    jobs, seen = defaultdict(list), set()
    for tree in (FolderTree(Path(folder).resolve()) for folder in folders):
        for path in tree.walk():
            if (format := format_at(tree, path)) and (text := tree.text(path)) not in seen:
                seen.add(text)
                try:
                    version = load(tree, path, format)
                    text, media = "\n".join(version.texts), version.media
                    # promptflow's renderer gets these from the flow.
                    fixed = version.defaults if format == "promptflow" else {}
                except InvalidFiles:
                    media, fixed = frozenset(), {}
                jobs[format] += [(tree, path, {**fixed, **i}) for i in input_sets(text, media)]
    return jobs


def main(runtimes: Path, folders: list[str]) -> None:
    environment = {"PATH": os.environ["PATH"], "NODE_PATH": str(runtimes / "node_modules")}
    environment |= {
        "HOME": str(runtimes),
        "PF_DISABLE_TRACING": "true",
        "OTEL_SDK_DISABLED": "true",
    }
    rows = []
    for format, jobs in sorted(jobs_in(folders).items()):
        lines = (
            json.dumps({"path": str(t.root / p), "inputs": i}, default=str) for t, p, i in jobs
        )
        done = subprocess.run(
            list(map(str, command(runtimes, format))),
            input="\n".join(lines),
            env=environment,
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        found: dict[str, list[str | None]] = {}
        errors = {}
        for (tree, path, inputs), line in zip(jobs, done.stdout.split("\n")[:-1], strict=True):
            results = found.setdefault(name := f"{tree.root.name}/{path}", [])
            if "error" not in (theirs := json.loads(line)):
                results.append(difference(tree, path, format, inputs, theirs))
            else:
                errors[name] = f"its runtime fails: {' '.join(theirs['error'].split())[:150]}"
        counts: Counter[str] = Counter()
        for path, results in found.items():
            fault = next(filter(None, results), None)
            counts[fault[:7] if fault else "same" if results else "unusable"] += 1
            if fault or not results:
                print(f"{path}: {fault or errors[path]}")
        cells = (counts[kind] for kind in ("unusable", "same", "refused", "differs"))
        rows.append(f"| {format} | {len(found)} | {' | '.join(map(str, cells))} |")
    print("\n| Format | Files | Its runtime fails | Same | Refused | Different |", *rows, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
