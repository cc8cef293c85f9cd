"""Which file of the repository an import names. No parser is loaded, so the hook can ask."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from registry.errors import InvalidFiles
from registry.formats import CODE_ENDINGS, SCRIPT_ENDINGS
from registry.tree.base import Tree, join

_PYTHON_IMPORT = (
    r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b(\s*\([^)]*|(?:\\\n|.)*)"
)
_SCRIPT_IMPORT = r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']"""
_STRING_OR_EXTRA = r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])'


def files_for(tree: Tree, importer: str, module: str, consulted: list[str]) -> list[str]:
    """None for an installed package, and several where the import path would decide.

    A config file that has a say in it is added to `consulted`.
    """
    if importer.lower().endswith(".py"):
        return _python_files(tree, importer, module)
    return list(islice(filter(tree.is_file, _script_paths(tree, importer, module, consulted)), 1))


def reached_from(tree: Tree, path: str) -> Iterator[str]:
    """The file, and each that it may import at any depth. A superset, found by pattern."""
    pending, seen = [path], {path}
    for current in pending:
        yield current
        with suppress(InvalidFiles):
            is_code = current.lower().endswith(CODE_ENDINGS)
            for module in _modules_named(tree.text(current) or "", current) if is_code else ():
                new = [file for file in files_for(tree, current, module, []) if file not in seen]
                seen.update(new)
                pending += new


def _modules_named(source: str, path: str) -> Iterator[str]:
    if not path.lower().endswith(".py"):
        yield from re.findall(_SCRIPT_IMPORT, source)
        return
    yield ".." if path.endswith("/__init__.py") else "."  # importing it runs its package's
    for package, names in re.findall(_PYTHON_IMPORT, source):
        if package:
            yield package
        yield from (submodule(package, name) for name in re.findall(r"\w[\w.]*", names))


def submodule(package: str, name: str) -> str:
    return f"{package}.{name}" if package.strip(".") else package + name


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _python_files(tree: Tree, importer: str, module: str) -> list[str]:
    name = module.lstrip(".").replace(".", "/")
    above = list(_folders_above(importer))
    if level := len(module) - len(name):
        starts = above[level - 1 : level]
    else:
        outside = (f for f in above if not (f and tree.is_file(f"{f}/__init__.py")))
        starts = [start for f in outside for start in (f, posixpath.join(f, "src"))]
    found: list[str] = []
    for start in dict.fromkeys(starts):
        stem = posixpath.join(start, name)
        files = [posixpath.join(stem, "__init__.py"), *[f"{stem}.py"] * bool(name)]
        found += [file for file in files if tree.is_file(file)][:1]
    return found


def _script_paths(tree: Tree, importer: str, module: str, consulted: list[str]) -> Iterator[str]:
    is_relative = module.startswith(("./", "../")) or module in (".", "..")
    beside = [join(posixpath.dirname(importer), module)]
    for stem in beside if is_relative else _aliased(tree, importer, module, consulted):
        if stem is None:
            continue
        yield stem
        if stem.endswith(SCRIPT_ENDINGS):
            # TypeScript is imported under the name that it has once it is compiled.
            yield from (re.sub(r"js(x?)$", ending, stem) for ending in (r"ts\1", "tsx"))
        yield from (stem + ending for ending in SCRIPT_ENDINGS)
        yield from (posixpath.join(stem, f"index{ending}") for ending in SCRIPT_ENDINGS)


def _aliased(tree: Tree, importer: str, module: str, consulted: list[str]) -> Iterator[str | None]:
    """Where `paths` and `baseUrl` of the nearest tsconfig.json put a name such as "@/lib/x"."""
    names = ("tsconfig.json", "jsconfig.json")
    configs = (posixpath.join(f, name) for f in _folders_above(importer) for name in names)
    if not (config := next(filter(tree.is_file, configs), None)):
        return
    consulted.append(config)
    with suppress(ValueError, TypeError, AttributeError, RecursionError):  # then nothing is found
        text = tree.text(config) or ""
        for _ in range(2):  # a comment can stand between a last comma and its bracket
            text = re.sub(_STRING_OR_EXTRA, r"\1", text)
        options: dict[str, Any] = json.loads(text).get("compilerOptions", {})
        base = posixpath.join(posixpath.dirname(config), options.get("baseUrl", ""))
        aliases = options.get("paths", {})
        for alias in sorted(aliases, key=lambda alias: -(alias + "*").index("*")):
            before, star, after = alias.partition("*")
            if module == alias or (star and module.startswith(before) and module.endswith(after)):
                rest = module.removeprefix(before).removesuffix(after)
                yield from (join(base, target.replace("*", rest)) for target in aliases[alias])
        if "baseUrl" in options:
            yield join(base, module)
