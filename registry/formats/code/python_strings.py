"""Python's string literals: where each character of one was written, and how to write others."""

import ast
import re
from collections.abc import Callable, Sequence

from registry.formats.code.expressions import Node, Placeholder, Segment, Slot, Text, Unknown
from registry.formats.strings import Literal, PlacedText, unescaped

_OPENING_OR_COMMENT = re.compile(r"""#[^\n]*|(?P<prefix>[rRuUfF]{0,2})(?P<quote>'{3}|"{3}|'|")""")
_ESCAPE = r"""\\(?:[\n\\'"abfnrtv]|[0-7]{1,3}|x\w\w|u\w{4}|U\w{8}|N\{[^}]*\})"""
_CODE_TOKEN = re.compile(r"""(?s)('{3}|"{3}|'|")(?:\\.|[^\\])*?\1|!=|[][(){}!:]""")

Parse = Callable[[int, int], Node]  # the expression between two offsets


def text_node(source: str, start: int, end: int, parse: Parse) -> Text:
    """The adjacent literals between two offsets of valid Python."""
    runs: list[PlacedText | Slot] = []
    literals = []
    position = start
    while opening := _OPENING_OR_COMMENT.search(source, position, end):
        position = opening.end()
        if quote := opening["quote"]:
            own, position = _runs(source, position, opening["prefix"].lower(), quote, parse)
            runs += own
            literals.append(Literal(opening.start(), position, opening["prefix"], quote))
    in_a_row = len(literals) > 1
    return Text(start, end, runs, [each._replace(in_a_row=in_a_row) for each in literals])


def _runs(
    source: str, start: int, prefix: str, quote: str, parse: Parse
) -> tuple[list[PlacedText | Slot], int]:
    """One literal's text and placeholders, and where it ends."""
    runs: list[PlacedText | Slot] = []
    braces = [r"\{\{", r"\}\}"] * ("f" in prefix)
    known = [*[_ESCAPE] * ("r" not in prefix), *braces]
    escapes = re.compile("|".join(known) or "(?!)")
    stops = [quote, *[r"\{(?!\{)"] * bool(braces)]
    skipped = "|".join([*known, r"""\\[\\'"]"""])
    tokens = re.compile(f"(?P<stop>{'|'.join(stops)})|{skipped}")
    while True:
        stop = next(token for token in tokens.finditer(source, start) if token["stop"])
        runs.append(PlacedText.of(unescaped(source, start, stop.start(), escapes, _meaning)))
        if stop[0] == quote:
            return runs, stop.end()
        runs.append(slot := _slot(source, stop.start(), parse))
        start = slot.end


def _meaning(escape: str) -> str:
    return escape[0] if escape in ("{{", "}}") else str(ast.literal_eval(f'"{escape}"'))


def _slot(source: str, start: int, parse: Parse) -> Slot:
    depth = 0
    for token in _CODE_TOKEN.finditer(source, start + 1):
        if depth == 0 and token[0] in ("}", "!", ":"):
            break
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    rest = re.compile(r"(?:!(\w)\s*)?(?::((?:[^{}]|\{[^{}]*\})*))?\}?").match(source, token.start())
    assert rest
    conversion, spec = rest[1] or "", rest[2] or ""
    shows_its_code = source[start : token.start()].rstrip().endswith("=")
    is_simple = not (shows_its_code or "{" in spec or "\\" in spec)
    value = parse(start + 1, token.start()) if is_simple else Unknown(start, rest.end())
    return Slot(start, rest.end(), source[start + 1 : rest.end() - 1], value, conversion, spec)


def written(segments: Sequence[Segment], literal: Literal) -> str:
    return "".join(
        f"{{{each.code}}}" if isinstance(each, Placeholder) else _escaped(each, literal)
        for each in segments
    )


def fresh_literal(segments: Sequence[Segment], like: Literal | None) -> str:
    prefix = "f" * any(isinstance(each, Placeholder) for each in segments)
    is_long = any(isinstance(each, str) and "\n" in each.strip("\n") for each in segments)
    code = "".join(each.code for each in segments if isinstance(each, Placeholder))
    # Before Python 3.12, a placeholder cannot hold the quote that is around it.
    mark = next((m for m in (like.quote[0] if like else '"', '"') if m not in code), "'")
    quote = mark * (3 if is_long or (like and len(like.quote) == 3) else 1)
    return f"{prefix}{quote}{written(segments, Literal(0, 0, prefix, quote))}{quote}"


def _escaped(text: str, literal: Literal) -> str:
    prefix = literal.prefix.lower()
    if "f" in prefix:
        text = text.replace("{", "{{").replace("}", "}}")
    if "r" in prefix:
        return text
    text, mark = text.replace("\\", "\\\\"), literal.quote[0]
    is_long = len(literal.quote) == 3
    # In triple quotes, only a mark that could join others to close the string needs an escape.
    text = re.sub(rf"{mark}(?={mark}|\Z)" if is_long else mark, rf"\\{mark}", text)
    plain = "\n\t" if is_long else ""
    return "".join(c if c.isprintable() or c in plain else repr(c)[1:-1] for c in text)
