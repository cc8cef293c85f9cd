"""Where the sentences are in a file of code, in any language. It is read by pattern."""

import re
from collections.abc import Iterator

from registry.formats import CODE_ENDINGS

OTHER_LANGUAGES = (".go", ".rb", ".java", ".kt", ".rs", ".cs", ".php", ".swift", ".ipynb")
QUOTING_ENDINGS = (*CODE_ENDINGS, *OTHER_LANGUAGES, ".json", ".toml")  # their text is in quotes
_STRING = r"""(?P<quote>"{3}|'{3}|`|"(?=[^\n]*")|'(?=[^\n]*'))(?P<body>(?:\\.|[^\\])*?)(?P=quote)"""
_WITH_HASHES = re.compile(rf"(?s)#[^\n]*|{_STRING}")
_WITH_SLASHES = re.compile(rf"(?s)//[^\n]*|/\*.*?\*/|{_STRING}")
_BEFORE_A_DOCSTRING = re.compile(r"(?:\A|:\n)\s*\Z")
_PROSE = re.compile(r"[^\W\d_]\W* \W*[^\W\d_]|[\u3040-\u9fff]{4}")


def prose_in(source: str, path: str) -> Iterator[tuple[int, int]]:
    """The inside of each string that has two words or more. A docstring is not sent."""
    is_python = path.lower().endswith(".py")
    tokens = _WITH_HASHES if is_python or path.lower().endswith((".rb", ".toml")) else _WITH_SLASHES
    for token in tokens.finditer(source):
        before = source[max(0, token.start() - 200) : token.start()]
        if _PROSE.search(token["body"] or "") and not (
            is_python and _BEFORE_A_DOCSTRING.search(before)
        ):
            yield token.span("body")
