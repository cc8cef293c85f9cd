"""Expands `${NAME}` in a suite, and decides which of the suite's values to mask in output."""

import base64
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from registry.errors import InvalidFiles, Problem
from registry.redaction import Redactor
from registry.yamlfile import Document

VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
# Stands for "${" and "}" while YAML is parsed, because they are not valid everywhere in it.
MARK = "\ue000"
_MARKED = re.compile(f"{MARK}([A-Z0-9_]+){MARK}")
_NOT_TEXT = re.compile(r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d{0,9}[1-9])?|\[.*\]|\{.*\}")

_CREDENTIAL = re.compile(
    "(?:auth|authorization|key|token|secret|password|passwd|credential|cookie|session|jwt"
    "|sig|signature|code)s?(?![a-z])",
    re.I,
)
# These name the caller or the format, and are not masked: a report has to name tenants.
_HARMLESS = re.compile(
    "tenant|org|user|role|workspace|customer|lang|locale|version|stream|accept|content-", re.I
)
_SHORTEST_CREDENTIAL = 4
_MOST_PROBLEMS = 50
_TOKEN_IN_PATH = re.compile(r"(?=.*\d).{12,}|.{24,}")


class UnsetVariables(InvalidFiles):
    """The file may be valid, but it uses an environment variable that is not set here."""


def expanded(text: str, path: str, *, whole_file: bool = True) -> str:
    """Replaces each `${NAME}` with its value, even in comments. Raises UnsetVariables."""
    unset: dict[str, Problem] = {}
    for match in VARIABLE.finditer(text):
        if match[1] not in os.environ and match[1] not in unset and len(unset) < _MOST_PROBLEMS:
            line = text.count("\n", 0, match.start()) + 1 if whole_file else None
            cause = f"the environment variable {match[1]} is not set"
            unset[match[1]] = Problem(path, line, cause, "Set it, or remove it from this file.")
    if unset:
        raise UnsetVariables(unset.values())
    return VARIABLE.sub(lambda match: os.environ[match[1]].strip("\r\n"), text)


def marked(text: str) -> str:
    return VARIABLE.sub(rf"{MARK}\1{MARK}", text)


class ExpandedDocument(Document):
    """YAML whose variables are expanded after parsing, so that no value is cut at a # or a quote.

    Raises UnsetVariables.
    """

    def __init__(self, text: str, path: str) -> None:
        expanded(text, path)  # names every unset variable, with its line
        super().__init__(marked(text), path)

    def _scalar(self, event: Any) -> Any:
        written = super()._scalar(event)
        if not isinstance(written, str) or MARK not in written:
            return written
        text = expanded(_MARKED.sub(r"${\1}", written), self.path)
        alone = not event.style and _MARKED.fullmatch(written)
        # An unquoted variable may stand for a number, a boolean or a list, unless it is a token.
        if alone and _NOT_TEXT.fullmatch(text) and not _is_token(alone[1]):
            with suppress(InvalidFiles):
                return Document(text, self.path).data
        return text


def _is_token(variable: str) -> bool:
    return names_a_credential(variable) and not variable.endswith("TOKENS")


def variables(text: str) -> dict[str, str]:
    """The values that a text takes from the environment."""
    return {name: os.environ.get(name, "").strip() for name in set(VARIABLE.findall(text))}


def names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


def mask_values(
    redactor: Redactor, named: Iterable[tuple[str, str]], public_text: str = ""
) -> None:
    """Mask the values of headers, parameters or variables.

    A value stays visible if its name is harmless, or if it occurs in `public_text`, which holds
    what the suite's checks name, such as tenant ids. A credential is always masked.
    """
    for name, value in dict.fromkeys(named):
        if names_a_credential(name):
            redactor.add(value, shortest=_SHORTEST_CREDENTIAL)
            scheme, _, rest = value.partition(" ")
            redactor.add(rest.strip(), shortest=_SHORTEST_CREDENTIAL)
            for part in (*re.findall(r'=\s*"?([^;,"\s]+)', value), *_password(scheme, rest)):
                redactor.add(part)
        elif not (_HARMLESS.search(name) or value.lower() in public_text):
            redactor.add(value)
            redactor.add(value.rpartition(" ")[2])


def mask_address(
    redactor: Redactor, url: str, values: Mapping[str, str], public_text: str = ""
) -> None:
    """Mask the login, the parameters, and each part of the path that may be a token."""
    parts = urlsplit(url)
    if parts.username is not None:
        secret = parts.password or parts.username
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        for form in (secret, unquote(secret), base64.b64encode(login.encode()).decode()):
            redactor.add(form, shortest=_SHORTEST_CREDENTIAL)
    for pair in filter(None, parts.query.split("&")):
        name, _, value = pair.partition("=")
        named = (name, value) if value else ("", name)
        mask_values(redactor, [named, (named[0], unquote_plus(named[1]))], public_text)
    for part in parts.path.split("/"):
        if (
            _TOKEN_IN_PATH.fullmatch(part) or part in values.values()
        ) and part.lower() not in public_text:
            redactor.add(part)
            redactor.add(unquote(part))


def _password(scheme: str, encoded: str) -> Iterator[str]:
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(encoded).decode().partition(":")[2]
