"""A drafted case: reading it from the writer's JSON, refusing a bad one, and saving it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from registry import atomic, tomlfile
from registry.catalog.case_writing import case_toml, free_case_name
from registry.catalog.cases import Case, build_case
from registry.catalog.files import CaseFile
from registry.catalog.validation import render_case
from registry.checks.expectation import Checks
from registry.engine.asking import lower_keys
from registry.engine.subjects import PromptSubject
from registry.errors import InvalidFiles, RegistryError
from registry.formats.templates import EVERY_INPUT
from registry.formats.version import Version
from registry.hashing import digest
from registry.redaction import Redactor
from registry.scan import find_secrets
from registry.shapes import read_toml
from registry.wording import listed

# The prompt under test can steer the writer, so a draft may only look at the answer. In particular
# it may not name code to run.
_CHECKS = (
    *("must_contain", "must_not_contain", "matches", "not_matches", "max_words", "rubric"),
    *("equals", "starts_with", "ends_with", "is_json", "should_fallback", "fallback_patterns"),
    *("expected_tools", "forbidden_tools", "allowed_tools", "tool_arguments", "max_tool_calls"),
)
_LISTS = ("must_contain", "must_not_contain", "expected_tools", "forbidden_tools")
_LONGEST = 20_000  # characters of one draft
_NAME_WORDS, _NAME_LENGTH = 5, 48
_HEADER = "# A model wrote this case. Read it before you commit it.\n"


class BadDraft(RegistryError):
    """Its message says why, as a clause."""


@dataclass(frozen=True)
class Draft:
    input: Mapping[str, Any]
    checks: Mapping[str, Any] = field(default_factory=dict)
    expected: Mapping[str, Any] = field(default_factory=dict)
    kind: str = "normal"
    name: str = ""
    rule: str = ""  # the text of the line that it is for, once that is known
    opposite: str = ""

    @classmethod
    def of(cls, data: Any) -> "Draft":
        """Raises BadDraft."""
        table = lower_keys(data)
        tables = {name: table.get(name) or {} for name in ("input", "checks", "expected")}
        if not table or not all(isinstance(each, dict) for each in tables.values()):
            raise BadDraft("it is not an object whose input, checks and expected are objects")
        if len(json.dumps(tables, ensure_ascii=False)) > _LONGEST:
            raise BadDraft(f"it is over {_LONGEST:,} characters long")
        texts = {name: table.get(name) for name in ("name", "rule", "opposite")}
        return cls(
            tables["input"],
            {
                name: [value] if name in _LISTS and isinstance(value, str) else value
                for name, value in tables["checks"].items()
                if value is not None
            },
            tables["expected"],
            "attack" if str(table.get("kind")).lower() == "attack" else "normal",
            **{name: text for name, text in texts.items() if isinstance(text, str)},
        )

    @property
    def stem(self) -> str:
        """Safe as a file's name, whatever the writer said."""
        text = _masked(self.name or self.rule or " ".join(map(str, self.input.values())))
        words = re.findall(r"[a-z0-9]+", text.lower().replace("'", ""))[:_NAME_WORDS]
        stem = "-".join(words)[:_NAME_LENGTH].rstrip("-")
        return stem if len(words) > 1 else f"{stem}-case".lstrip("-")  # Windows refuses "con"

    def as_json(self) -> str:
        """On one line, as `generate --keep` takes it."""
        stated = {"name": self.stem, "kind": self.kind, "rule": self.rule, "input": self.input}
        stated |= {"checks": self.checks, "expected": self.expected}
        stated = {name: value for name, value in stated.items() if value}
        text = json.dumps(stated, ensure_ascii=False)
        # With no apostrophe in it, it is quoted alike in every shell.
        return (text if text.isprintable() else json.dumps(stated)).replace("'", "\\u0027")

    def as_toml(self, **meta: str) -> str:
        described = {"rule": _masked(self.rule), **meta}
        return _HEADER + case_toml(
            {
                "meta": {"model_written": True, **{k: v for k, v in described.items() if v}},
                "input": dict(self.input),
                "checks": dict(self.checks),
                "expected": dict(self.expected),
            }
        )

    def as_case(self, head: PromptSubject, id: str, *, has_judge: bool = True) -> Case:
        """Built from the file's text, so what is tried is what would be saved. Raises BadDraft."""
        self._refuse_faults(head.version, has_judge)
        try:
            file = read_toml(CaseFile, self.as_toml(), id)
            case = build_case(id, self.kind, file, head.prompt.config.checks, id, None)
            render_case(head.version, case)
        except InvalidFiles as error:
            raise BadDraft(error.problems[0].cause.removesuffix(f" in the case {id}")) from error
        except (ValueError, RecursionError) as error:
            raise BadDraft("it holds a null or another value that TOML cannot") from error
        if not (file.expected or (file.checks or Checks()).asserts_something()):
            raise BadDraft("it checks nothing")
        return case

    def _refuse_faults(self, version: Version, has_judge: bool) -> None:
        if unknown := [name for name in self.input if not version.reads(name)]:
            known = listed(input_names(version), 10) or "none"
            raise BadDraft(f"the prompt has no input '{unknown[0]}'; its inputs are {known}")
        if media := version.media.intersection(self.input):
            raise BadDraft(
                f"the input '{min(media)}' is an image or a PDF, which cannot be drafted"
            )
        if unknown := [name for name in self.checks if name not in _CHECKS]:
            raise BadDraft(f"'{unknown[0]}' is not a check that a drafted case may use")
        if "rubric" in self.checks and not has_judge:
            raise BadDraft("its rubric needs [models.judge]")


def input_names(version: Version) -> list[str]:
    names = version.variables - {EVERY_INPUT}
    return sorted(names - {"data"} if len(names) > 1 else names)


def _masked(text: str) -> str:
    """A line's secret may be allowed where it stands, and would not be in a new file."""
    redactor = Redactor()
    for secret in find_secrets(text):
        redactor.add(secret, shortest=1)
    return redactor.text(text)


def identity(case: Case) -> str:
    """Equal for cases that differ only in their suite, or in their inputs' case and spacing."""
    sent = json.dumps(case.input, sort_keys=True, ensure_ascii=False, default=repr)
    expected, _, checks, *_ = case.expectation.content()
    return digest(" ".join(sent.replace("\\n", " ").casefold().split()), expected, checks)


class CaseFolder:
    """A prompt's cases in the work tree. It adds to them, and never replaces one."""

    def __init__(self, root: Path, head: PromptSubject) -> None:
        self._root, self._prompt = root, head.prompt
        self._names = {identity(case): case.name for case in head.cases}
        self._ids = {case.id for case in head.cases}

    def duplicate_of(self, case: Case) -> str | None:
        return self._names.get(identity(case))

    def tests_opposite_of(self, rule: str) -> bool:
        """Whether a saved case was proved against this rule's opposite. `cover` misses it."""
        return _masked(rule) in self._opposed_rules

    @cached_property
    def _opposed_rules(self) -> set[str]:
        rules: set[str] = set()
        for path in {case.path for case in self._prompt.cases if case.path}:
            if path.endswith(".toml"):
                meta = tomlfile.parse(self._prompt.tree.text(path) or "", path).get("meta", {})
                rules |= {str(meta.get("rule"))} if "opposite" in meta else set()
        return rules

    def save(self, draft: Draft, case: Case, **meta: str) -> tuple[str, str]:
        """Returns its id and its path."""
        prompt = self._prompt
        spelt = {name.lower(): name for name in prompt.tree.entries(prompt.folder)}
        folder = f"{prompt.folder}/{spelt.get(draft.kind, draft.kind)}"
        id, path = free_case_name(prompt.tree, folder, draft.stem, self._ids)
        atomic.write(self._root / path, draft.as_toml(**meta))
        self._ids.add(id)
        self._names[identity(case)] = f"{draft.kind}/{id}"
        return id, path
