"""One definition in code as an excerpt: its text as it is written, and how to write another.

Where a definition uses inputs or other constants, its text shows them as the language's own
placeholders, so `INTRO + "Be kind."` reads "{INTRO}Be kind." and losing a part is an edit.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import NamedTuple

from registry.errors import InvalidFiles
from registry.formats.code import expressions as e
from registry.formats.code.expressions import Placeholder, Segment
from registry.formats.excerpts import Excerpt, Format, Span
from registry.formats.strings import Character, Literal, PlacedText, as_written, rewritten
from registry.formats.values import OPERATIONS

_STRIPS, _DEDENTS = ("strip", "lstrip", "rstrip"), ("dedent", "cleandoc")
_JOINS = ("join", "javascript join")


class Written(NamedTuple):
    """An expression as stretches of text, with a slot for each thing that is not text."""

    runs: list[PlacedText | e.Slot]
    literals: Sequence[Literal] = ()

    @property
    def slots(self) -> list[e.Slot]:
        return [run for run in self.runs if isinstance(run, e.Slot)]

    @property
    def merged(self) -> list[PlacedText | e.Slot]:
        runs: list[PlacedText | e.Slot] = []
        for is_slot, group in groupby(self.runs, lambda run: isinstance(run, e.Slot)):
            alike = list(group)
            texts = [run for run in alike if isinstance(run, PlacedText)]
            if is_slot or len(texts) == 1:
                runs += alike
            else:
                runs.append(PlacedText.of(c for text in texts for c in text.characters()))
        return runs

    @property
    def plain(self) -> PlacedText:
        texts = (run for run in self.merged if isinstance(run, PlacedText))
        return next(texts, PlacedText.of(()))._replace(literals=self.literals)

    @property
    def segments(self) -> list[Segment]:
        every = (Placeholder(r.code) if isinstance(r, e.Slot) else r.text for r in self.merged)
        return [segment for segment in every if segment != ""]


def _written(node: e.Node, source: str) -> Written:
    if isinstance(node, e.Text):
        return Written(node.runs, node.literals)
    if isinstance(node, e.Scalar):
        return Written([PlacedText.of(as_written(source, node.start, node.end))])
    if joined := _joined(node, source):
        runs: list[PlacedText | e.Slot] = []
        literals: list[Literal] = []
        for operand in joined.operands:
            own = _written(operand, source)
            runs += [
                *own.runs,
                PlacedText.of((c, operand.end, operand.end) for c in joined.between),
            ]
            literals += own.literals
        return Written(runs[:-1], literals)
    if isinstance(node, e.Method) and not isinstance(node.subject, e.Name | e.Member | e.Call):
        return _after(node, _written(node.subject, source), source)
    return Written([e.Slot(node.start, node.end, source[node.start : node.end], node)])


def _after(method: e.Method, inner: Written, source: str) -> Written:
    """Text is stripped and dedented here only if it is whole. Otherwise that waits for inputs."""
    given = [_written(argument, source) for argument in method.arguments]
    if any(each.slots for each in (inner, *given)) or method.operation not in _STRIPS + _DEDENTS:
        return inner
    value = inner.plain
    if method.operation in _STRIPS:
        value = value.stripped(method.operation, given[0].plain.text if given else None)
    else:
        value = value.dedented(OPERATIONS[method.operation](value.text))
    return Written([value], inner.literals)


class _Joined(NamedTuple):
    operands: list[e.Node]
    between: str  # in the text
    glue: str  # in the source


def _joined(node: e.Node, source: str) -> _Joined | None:
    match node:
        case e.Sum():
            return _Joined(node.operands, "", " + ")
        case e.Items():  # a list that another definition joins
            return _Joined(node.items, "\n", ", ")
        case e.Method(subject=e.Items(items=items), arguments=[e.Text() as separator]):
            between = _written(separator, source)
            if node.operation in _JOINS and not between.slots:
                return _Joined(items, between.plain.text, ", ")
    return None


def _core(node: e.Node, source: str) -> e.Node:
    """The node inside the operations that its text does not show, which an edit must keep."""
    core = node
    while isinstance(node, e.Method) and not _joined(node, source):
        if isinstance(node.subject, e.Name | e.Member | e.Call):
            break
        shown = node.operation in _STRIPS + _DEDENTS and all(
            not _written(each, source).slots for each in (node.subject, *node.arguments)
        )
        node = node.subject
        core = core if shown else node
    return core


class CodeExcerpt(Excerpt):
    def __init__(
        self,
        format: Format,
        module: e.Module,
        top: str,
        node: e.Node,
        key: str,
        with_placeholders: bool = False,
    ) -> None:
        """`top` is the top-level name whose definition holds the node."""
        self._module, self._top, self._node = module, top, _core(node, module.source)
        self.written = _written(self._node, module.source)
        self.has_placeholders = with_placeholders or bool(self.written.slots)
        self.constants: Mapping[str, str] = {}  # the text of each placeholder that takes no input
        self._known = {slot.code for slot in self.written.slots}
        # Those that are added up or joined as they are, and so are known to be strings.
        self._bare = {s.code for s in self.written.slots if s.end - s.start == len(s.code)}
        self._value = self.written.plain
        if self.has_placeholders:
            self._value = PlacedText.of(self._shown(self.written), self.written.literals)
        span = Span(module.path, self._node.start, self._node.end)
        super().__init__(format, module.source, span, self._value.text, self._value.starts, key)

    def _shown(self, written: Written) -> Iterator[Character]:
        module, runs = self._module, written.merged
        for run, is_last in zip(runs, [*[False] * (len(runs) - 1), True], strict=False):
            if isinstance(run, e.Slot):
                yield from ((c, run.start, run.end) for c in f"{module.opening}{run.code}}}")
                continue
            ahead = run.text + module.opening * (not is_last)
            special = {match.start() for match in module.needs_escape.finditer(ahead)}
            for number, (character, start, end) in enumerate(run.characters()):
                if number in special:
                    yield module.escape(character), start, end
                yield character, start, end

    def _text_of(self, written: Written) -> str:
        return (
            PlacedText.of(self._shown(written)).text
            if self.has_placeholders
            else written.plain.text
        )

    def beside(self, old: Excerpt) -> tuple[Excerpt, Excerpt]:
        """Both show placeholders if one does. A constant that is gone is written out in `old`."""
        if not (isinstance(old, CodeExcerpt) and (old.has_placeholders or self.has_placeholders)):
            return old, self
        before, after = (
            CodeExcerpt(each.format, each._module, each._top, each._node, each.key, True)
            for each in (old, self)
        )
        after._known |= before._known
        after._bare |= before._bare
        runs = [
            PlacedText.of((c, run.start, run.end) for c in old.constants[run.code])
            if isinstance(run, e.Slot) and run.code in old.constants and self._lacks(run.code)
            else run
            for run in before.written.runs
        ]
        value = PlacedText.of(before._shown(Written(runs)))
        return Excerpt(old.format, old.source, old.span, value.text, value.starts, old.key), after

    def _lacks(self, code: str) -> bool:
        return not all(re.search(rf"\b{name}\b", self.source) for name in re.findall(r"\w+", code))

    def _segments(self, text: str) -> list[Segment]:
        """New text can name a value. It cannot bring in any other code."""
        if not self.has_placeholders:
            return [text] if text else []
        module = self._module
        known = map(re.escape, sorted(self._known, key=len, reverse=True))
        codes = "|".join([*known, module.plain_placeholder])
        pattern = rf"({module.escaped})|{re.escape(module.opening)}({codes})\}}|((?s:.))"
        segments: list[Segment] = []
        for is_code, group in groupby(re.findall(pattern, text), lambda found: bool(found[1])):
            if is_code:
                segments += (Placeholder(code) for _, code, _ in group)
            else:
                segments.append("".join(escape[1:] or other for escape, _, other in group))
        return segments

    def replaced(self, source: str, text: str) -> str:
        """The least change after which the file reads as `text`."""
        wanted = self._segments(text)
        # Around a stripped string, a blank line at either end is lost again.
        accepted = [wanted, self._segments(text.strip("\n"))][
            : 1 + isinstance(self._node, e.Method)
        ]
        top = self._module.definition(self._top)
        position = next(n for n, node in enumerate(top.walk() if top else ()) if node is self._node)
        for edited in self._attempts(source, text):
            with suppress(InvalidFiles):
                again = type(self._module)(edited, self.path).definition(self._top)
                node = next(islice(again.walk(), position, None), None) if again else None
                is_alike = isinstance(node, e.Items) == isinstance(self._node, e.Items)
                if node and is_alike and _written(node, edited).segments in accepted:
                    return edited
        return self._instead(source, self._module.literal([text]))

    def _attempts(self, source: str, text: str) -> Iterator[str]:
        module, segments, like = self._module, self._segments(text), self._like(self._node)
        if isinstance(self._node, e.Scalar) and re.fullmatch(r"\d+(\.\d+)?\n?", text):
            yield self._instead(source, text.strip())
        joined = _joined(self._node, self.source)
        by_operand = (
            [self._with_operands(source, joined, text)] if joined and joined.operands else []
        )
        if joined and not any(
            "\n" in self._text_of(_written(operand, self.source)).strip("\n")
            for operand in joined.operands
        ):
            yield from by_operand

        def write(line: str, literal: Literal) -> str:
            return module.written(self._segments(line), literal)

        def quoted(line: str, like: Literal) -> str:
            return module.literal(self._segments(line), like)

        yield rewritten(source, self._value, self.units(), text, write, quoted)
        yield from by_operand
        added = self._operands(segments, like)
        if not isinstance(self._node, e.Text):
            yield self._instead(source, " + ".join(added))
        yield self._instead(source, module.literal(segments, like))
        yield self._instead(source, module.literal(segments))
        yield self._instead(source, f"({' + '.join(added)})")

    def _like(self, node: e.Node) -> Literal | None:
        return next(iter(_written(node, self.source).literals), None)

    def _instead(self, source: str, code: str) -> str:
        code = f"[{code}]" if isinstance(self._node, e.Items) else code
        return source[: self.span.start] + code + source[self.span.end :]

    def _operands(self, segments: Sequence[Segment], like: Literal | None) -> list[str]:
        """Code that gives these segments when it is added up."""
        return [
            each.code
            if isinstance(each, Placeholder) and each.code in self._bare
            else self._module.literal([each], like)
            for each in segments or [""]
        ]

    def _with_operands(self, source: str, joined: _Joined, text: str) -> str:
        """Keeps the operands at both ends that still fit, and writes new ones for the rest."""
        nodes, between = joined.operands, joined.between
        texts = [self._text_of(_written(node, self.source)) + between for node in nodes]
        rest, first, last = text + between, 0, len(nodes)
        while first < last and rest.startswith(texts[first]):
            rest, first = rest.removeprefix(texts[first]), first + 1
        while first < last and (between + rest).endswith(between + texts[last - 1]):
            rest, last = rest.removesuffix(texts[last - 1]), last - 1
        like = self._like(nodes[min(first, len(nodes) - 1)]) or self._like(self._node)
        if between:
            items = (self._segments(item) for item in rest.split(between)[:-1])
            new = [
                self._operands(item, like)[0]
                if len(item) == 1
                else self._module.literal(item, like)
                for item in items
            ]
        else:
            new = (
                self._operands(self._segments(rest), like)
                if rest or last - first == len(nodes)
                else []
            )
        glue = self.source[nodes[0].end : nodes[1].start] if len(nodes) > 1 else ""
        before = [self.source[nodes[0].start : nodes[first - 1].end]] if first else []
        after = [self.source[nodes[last].start : nodes[-1].end]] if last < len(nodes) else []
        glue = glue if glue.strip() == joined.glue.strip() else joined.glue
        return (
            source[: nodes[0].start] + glue.join([*before, *new, *after]) + source[nodes[-1].end :]
        )
