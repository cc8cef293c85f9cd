"""How much a rendering has room for. Whatever is left out is counted where it would have been."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from registry.report.blocks import Block, Bullets, Paragraph, Span, Text
from registry.wording import counted

T = TypeVar("T")


@dataclass(frozen=True)
class Room:
    cases: int  # shown in full, with their answers
    rows: int  # of one list or table
    characters: int  # of one answer or message
    prompts: int  # whose details are shown

    def clip(self, text: str, times: int = 1) -> str:
        kept = self.characters * times
        if len(text) <= kept:
            return text
        return f"{text[:kept]}… ({len(text) - kept:,} more characters left out)"

    def bullets(self, items: Sequence[T], describe: Callable[[T], Text], noun: str) -> list[Block]:
        if not items:
            return []
        shown = [describe(item) for item in items[: self.rows]]
        return [Bullets(shown), *left_out(len(items) - len(shown), noun)]


def left_out(number: int, noun: str) -> list[Block]:
    if number <= 0:
        return []
    note = f"{counted(number, f'more {noun}')} left out here. The JSON report has everything."
    return [Paragraph(Span(note, "muted"))]
