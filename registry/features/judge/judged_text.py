"""The text of a prompt as a judge reads it, and where a judge's quotation is in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jinja2

from registry.checks.quotations import (
    find_passage,
    readings,
)
from registry.formats.built import BuiltVersion
from registry.formats.excerpts import Excerpt, whole_file
from registry.formats.rendered import RenderedVersion
from registry.formats.version import MessageTemplate, Version
from registry.hashing import digest
from registry.media import text_of
from registry.models.types import Message

_JINJA = jinja2.Environment()


class Quotation(NamedTuple):
    """The prompt's own words, and where they start."""

    text: str = ""
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class JudgedText:
    """Templates as written, so that every branch is read, with what they include."""

    system: str
    user: str
    # Each text with its place. One with no place can be quoted, but has no line.
    files: Sequence[tuple[Excerpt | None, str]]

    @classmethod
    def of(cls, version: Version) -> "JudgedText":
        if isinstance(version, BuiltVersion):
            return cls._of_messages(version.render(version.example()), version)
        if isinstance(version, RenderedVersion):
            return cls._of_outline(version)
        system, user = _files(version.system), _files(version.user)
        turns = "\n".join(f"{turn['role']}: {turn['content']}" for turn in version.turns)
        # Examples, and each definition of a text that is built from several.
        others = [
            (e, e.text) for name, e in version.excerpts.items() if e.key or name == "examples"
        ]
        shown = [_joined(version.system), f"[example turns]\n{turns}" if turns else ""]
        message = f"{{{{ {version.user_input} }}}}" if version.user_input else _joined(version.user)
        placed = [(e, text) for e, text in (*system, *user) if not e.has_placeholders]
        unplaced = [(None, "\n".join([*shown, message]))]
        return cls("\n\n".join(filter(None, shown)), message, [*placed, *others, *unplaced])

    @classmethod
    def _of_messages(cls, messages: Sequence[Message], version: Version) -> "JudgedText":
        """Code has no template to read, so judges see what it builds for the first case."""
        *earlier, last = (f"{m['role']}: {text_of(m['content'])}" for m in messages)
        system, user = "\n\n".join(earlier).removeprefix("system: "), last.removeprefix("user: ")
        files = [(each, each.text) for each in version.excerpts.values()]
        return cls(system, user, [*files, (None, f"{system}\n{user}")])

    @classmethod
    def _of_outline(cls, version: RenderedVersion) -> "JudgedText":
        turns = [(role, text.strip()) for role, text in version.outline]
        user = turns.pop()[1] if turns and turns[-1][0] == "user" else ""
        shown = [text if role == "system" else f"[{role}]\n{text}" for role, text in turns]
        # An excerpt that is named by its path is a partial, which the outline leaves out.
        others = (
            e for name, e in version.excerpts.items() if name == e.path or not version.outline
        )
        system = "\n\n".join([*shown, *(f"[included: {e.path}]\n{e.text.strip()}" for e in others)])
        placed = [(excerpt, excerpt.text) for excerpt in version.excerpts.values()]
        return cls(system, user, [*placed, (None, f"{system}\n{user}")])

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
        for excerpt, text in self.files:
            if span := find_passage(passage, text):
                quoted = text[span[0] : span[1]]
                if excerpt is None:
                    return Quotation(quoted)
                line = excerpt.source_line(text.count("\n", 0, span[0]) + 1)
                return Quotation(quoted, excerpt.path, line)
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


def _files(message: MessageTemplate | None) -> list[tuple[Excerpt, str]]:
    """The message's own text, and then the files that it includes."""
    parts = message.text_parts if message else []
    own = [(part.excerpt, part.template) for part in parts]
    included = {path: text for part in parts for path, text in part.template.includes.items()}
    return [
        *((e, without_comments(t.text) if t.syntax == "jinja" else t.text) for e, t in own),
        *((whole_file(path, text), without_comments(text)) for path, text in included.items()),
    ]


def _joined(message: MessageTemplate | None) -> str:
    files, count = _files(message), len(message.text_parts) if message else 0
    own = ["".join(text for _, text in files[:count]).strip()] if count else []
    included = (f"[included: {excerpt.path}]\n{text.strip()}" for excerpt, text in files[count:])
    return "\n\n".join([*own, *included])
