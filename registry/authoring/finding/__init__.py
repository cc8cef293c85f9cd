"""Finds the prompts that a repository already has. Each way to keep one is a `Kind`."""

from collections.abc import Iterator, Sequence

from registry.authoring.finding import in_code, in_data, prompt_files, promptfoo, whole_files
from registry.authoring.finding.search import Candidate, Kind, Search
from registry.errors import InvalidFiles
from registry.formats import Locator

# To find another kind of prompt, add it here. A file belongs to the first kind that claims it.
KINDS: tuple[Kind, ...] = (
    promptfoo.PROMPTFOO,
    prompt_files.PROMPT_FILES,
    in_code.CODE,
    in_data.DATA,
    whole_files.TEXT,
)


def candidates(search: Search, places: Sequence[Locator]) -> Iterator[Candidate | InvalidFiles]:
    """One for each prompt in these files, or the reason why it cannot be registered."""
    claimed: dict[Kind, list[Locator]] = {kind: [] for kind in KINDS}
    for place in places:
        try:
            if kind := next((kind for kind in KINDS if kind.claims(search, place)), None):
                claimed[kind].append(place)
        except InvalidFiles as error:  # such as a file that is not text
            if search.asked:
                yield error
    parts = {part for kind, own in claimed.items() for p in own for part in kind.parts(search, p)}
    for kind, own in claimed.items():
        yield from kind.candidates(search, [place for place in own if place.path not in parts])
