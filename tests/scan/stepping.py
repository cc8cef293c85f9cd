"""Counts the steps of a backtracking matcher, so that no test needs a clock to see it backtrack.

`re` does not tell how much work it did. This walks the tree that `re` parses a pattern into, in
the order in which `re` tries it, and leaves single characters and anchors to `re` itself.
"""

import re
import sys
from contextlib import contextmanager
from functools import cache
from re import _compiler, _parser
from unittest import mock

WINDOW = 1000  # the scanner cuts sentences and values out of a text, and they are shorter than this
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "IN", "ANY")


class TooManyStepsError(AssertionError):
    pass


class Walk:
    def __init__(self, pattern, text, most):
        self.tree, self.text, self.most, self.steps = _parsed(pattern), text, most, 0

    def run(self, method, start=0):
        """The spans that this method of a compiled pattern finds."""
        spans = []
        while start <= len(self.text):
            ends = self.ends(self.tree, start)
            end = next((e for e in ends if method != "fullmatch" or e == len(self.text)), None)
            spans += [] if end is None else [(start, end)]
            if method.endswith("match") or (spans and method == "search"):
                break
            start = max(start + 1, end or 0)
        return spans

    def spend(self, steps):
        self.steps += steps
        if self.steps > self.most:
            raise TooManyStepsError(self.text[:80])

    def ends(self, nodes, at):
        """Each place where a sequence can end, in the order of preference."""
        if not nodes:
            yield at
            return
        for middle in self.node_ends(*nodes[0], at):
            yield from self.ends(nodes[1:], middle)

    def node_ends(self, kind, detail, at):
        self.spend(1)
        if kind == "leaf":
            return [match.end()] if (match := detail.match(self.text, at)) else []
        if kind == "BRANCH":
            return (end for branch in detail for end in self.ends(branch, at))
        if kind.startswith("ASSERT"):
            holds = next(self.ends(detail, at), None) is not None
            return [at] if holds == (kind == "ASSERT") else []
        ends = self.repeats(kind == "MIN_REPEAT", *detail, at)
        if kind == "POSSESSIVE_REPEAT":
            return [] if (first := next(ends, None)) is None else [first]
        return ends

    def repeats(self, is_lazy, least, most, body, run, at):
        if run and not is_lazy:
            end = run.match(self.text, at).end()
            self.spend(end - at)
            yield from range(end, at + least - 1, -1)
            return
        stack = [(at, self.ends(body, at))]
        yield from [at] * (is_lazy and not least)
        while stack:
            start, further = stack[-1]
            end = next(further, None) if len(stack) <= most else None
            if end is None:
                stack.pop()
                yield from [start] * (not is_lazy and len(stack) >= least)
            elif end > start or len(stack) <= least:
                yield from [end] * (is_lazy and len(stack) >= least)
                stack.append((end, self.ends(body, end)))


@cache
def _parsed(pattern):
    tree = _parser.parse(pattern)

    def compiled(*nodes):
        return _compiler.compile(_parser.SubPattern(tree.state, list(nodes)))

    def convert(nodes):
        return [simplify(kind, detail) for kind, detail in nodes]

    def simplify(kind, detail):
        if kind.name == "BRANCH":
            return "BRANCH", [convert(branch) for branch in detail[1]]
        if kind.name == "SUBPATTERN":
            return "BRANCH", [convert(detail[3])]
        if kind.name == "ATOMIC_GROUP":
            return "POSSESSIVE_REPEAT", (1, 1, convert(detail), None)
        if kind.name.startswith("ASSERT") and detail[0] > 0:
            return kind.name, convert(detail[1])
        if kind.name.endswith("REPEAT"):
            least, most, body = detail
            is_run = len(body) == 1 and body[0][0].name in _ONE_CHARACTER
            run = compiled((_parser.MAX_REPEAT, (0, most, body))) if is_run else None
            return kind.name, (least, most, convert(body), run)
        return "leaf", compiled((kind, detail))

    return convert(tree)


def steps(pattern, method, text, start=0, end=None):
    """Work within a window is bounded unless it explodes, so it is checked but counts as none."""
    text = text[:end]
    is_window = len(text) < WINDOW
    walk = Walk(pattern, text, most=WINDOW**2 if is_window else 20 * WINDOW**2)
    walk.run(method, start)
    return 0 if is_window else walk.steps


@contextmanager
def recorded():
    """The calls of `re` that the scanner makes, as arguments for `steps`."""
    calls = set()
    compile_pattern = re._compile

    class Recorder:
        def __init__(self, compiled):
            self.compiled = compiled

        def __getattr__(self, method):
            def call(*arguments, **options):
                subject = arguments[1:2] if method == "sub" else arguments
                calls.add((self.compiled.pattern, method, *subject))
                return getattr(self.compiled, method)(*arguments, **options)

            return call

    def record(pattern, flags):
        compiled = compile_pattern(pattern, flags)
        is_ours = sys._getframe(2).f_globals["__name__"].startswith("registry.scan")
        return Recorder(compiled) if is_ours else compiled

    with mock.patch.object(re, "_compile", record):
        yield calls
