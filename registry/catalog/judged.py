"""A prompt's text as a judge reads it, and the way back from a quotation to its line."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from registry.catalog.templates import Template
from registry.catalog.versions import Version
from registry.checks.quotations import find_passage, readings
from registry.checks.reviews import Quotation
from registry.hashing import digest

_JINJA = jinja2.Environment()


@dataclass(frozen=True)
class JudgedText:
    """Templates as written, so that every branch is read, with what they include."""

    system: str
    user: str
    # The path and text of each file. Text with no path can be quoted, but has no line.
    files: Sequence[tuple[str | None, str]]

    @classmethod
    def of(cls, version: Version) -> "JudgedText":
        system, user = _files(version.system), _files(version.user)
        turns = "\n".join(f"{turn['role']}: {turn['content']}" for turn in version.turns)
        examples = [(version.examples.path, version.examples.text)] if version.examples else []
        shown = [_joined(system), f"[example turns]\n{turns}" if turns else ""]
        message = f"{{{{ {version.user_input} }}}}" if version.user_input else _joined(user)
        unplaced = [(None, "\n".join([*shown, message]))]
        return cls(
            "\n\n".join(filter(None, shown)), message, [*system, *user, *examples, *unplaced]
        )

    @classmethod
    def of_template(cls, text: str) -> "JudgedText":
        """A system prompt in Jinja that is no file of its own."""
        text = without_comments(text).strip()
        return cls(text, "", [(None, text)])

    @property
    def whole(self) -> str:
        return f"{self.system}\n{self.user}"

    @property
    def fingerprint(self) -> str:
        """A change of comments or spacing alone is not worth a new review."""
        return digest(self.system.split(), self.user.split())

    def locate(self, evidence: str) -> Quotation | None:
        """None unless every passage that the evidence quotes is in the text."""
        for passages in readings(evidence):
            found = [quotation for passage in passages if (quotation := self._find(passage))]
            if len(found) == len(passages):
                return found[0]._replace(text=" … ".join(each.text for each in found))
        return None

    def _find(self, passage: str) -> Quotation | None:
        for path, text in self.files:
            if span := find_passage(passage, text):
                line = text.count("\n", 0, span[0]) + 1 if path else None
                return Quotation(text[span[0] : span[1]], path, line)
        return None


def without_comments(text: str) -> str:
    """Jinja's comments reach no model. Their line breaks stay, so that lines keep their numbers."""
    if "{#" not in text:
        return text
    kept, position = [], 0
    for _, kind, value in _JINJA.lex(text):
        start = max(position, text.find(value, position))
        kept.append(text[position:start])
        position = start + len(value)
        kept.append("\n" * value.count("\n") if kind.startswith("comment") else value)
    return "".join(kept) + text[position:]


def _files(template: Template | None) -> list[tuple[str, str]]:
    if template is None:
        return []
    texts = {template.path: template.text, **template.includes}
    jinja = template.syntax == "jinja"
    return [(path, without_comments(text) if jinja else text) for path, text in texts.items()]


def _joined(files: Sequence[tuple[str, str]]) -> str:
    own = [text.strip() for _, text in files[:1]]
    return "\n\n".join([*own, *(f"[included: {path}]\n{text.strip()}" for path, text in files[1:])])
