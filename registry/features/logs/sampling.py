"""Keeps a small, varied sample of a stream of logged exchanges, without near-duplicates."""

import hashlib
import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Generic, TypeVar

T = TypeVar("T")
_POOL, _MOST_KINDS, _RARE = 600, 50, 8  # rows kept at random; kinds of answer; more rows of each
_ALIKE = 0.8  # the share of word pairs that near-duplicates have in common
_LONGEST_COMPARED = 1000  # words


def _words(text: str) -> list[str]:
    """Without case, punctuation or the value of a number. Without spaces, a character is a word."""
    return re.findall(r"[\u0e00-\u0eff\u2e80-\u9fff]|\w+", re.sub(r"\d+", "0", text.casefold()))


@dataclass(order=True)
class Candidate(Generic[T]):
    rank: int  # a hash, so the same rows are chosen on every machine and in any order
    kind: str = field(compare=False)  # the decision that its answer made
    text: str = field(compare=False)
    item: T = field(compare=False)

    @cached_property
    def pairs(self) -> frozenset[int]:
        words = _words(self.text)
        ends = (
            words[: _LONGEST_COMPARED // 2]
            + words[_LONGEST_COMPARED // 2 :][-_LONGEST_COMPARED // 2 :]
        )
        return frozenset(map(hash, pairwise(["", *ends, ""])))

    def likeness(self, other: "Candidate[T]") -> float:
        shared = len(self.pairs & other.pairs)
        return shared / (len(self.pairs) + len(other.pairs) - shared)


class VariedSample(Generic[T]):
    def __init__(self, size: int) -> None:
        self.duplicates = 0
        self._size = max(_POOL, 2 * size)
        self._seen: set[int] = set()
        self._pools: dict[str | None, list[Candidate[T]]] = {None: []}

    def add(self, text: str, kind: str, item: T) -> None:
        form = f"{kind} {' '.join(_words(text))}".encode(errors="replace")
        rank = int.from_bytes(hashlib.blake2b(form, digest_size=8).digest())
        if rank in self._seen:
            self.duplicates += 1
            return
        self._seen.add(rank)
        candidate = Candidate(rank, kind, text, item)
        self._offer(None, self._size, candidate)
        # A rare kind of answer is the one most worth a case, and a random pool would miss it.
        if kind in self._pools or len(self._pools) <= _MOST_KINDS:
            self._offer(kind, _RARE, candidate)

    def _offer(self, name: str | None, size: int, candidate: Candidate[T]) -> None:
        pool = self._pools.setdefault(name, [])
        (heapq.heappush if len(pool) < size else heapq.heappushpop)(pool, candidate)

    def chosen(self) -> Iterator[T]:
        """Each next one is of the kind least chosen so far, and the least like those chosen."""
        left = {each.rank: each for pool in self._pools.values() for each in pool}
        nearest = dict.fromkeys(left, 0.0)
        taken = dict.fromkeys((each.kind for each in left.values()), 0)
        while left:
            best = left.pop(
                min(left, key=lambda rank: (taken[left[rank].kind], nearest[rank], rank))
            )
            taken[best.kind] += 1
            for other in list(left.values()):
                likeness = best.likeness(other)
                nearest[other.rank] = max(nearest[other.rank], likeness)
                if likeness >= _ALIKE and other.kind == best.kind:
                    del left[other.rank]
                    self.duplicates += 1
            yield best.item
