"""Plain-text summaries of a corpus manifest and of imported traces."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from registry.escaping import for_terminal
from registry.features.audit.corpus import Entry
from registry.features.audit.events import Event

_LARGEST = 10


def size_in_words(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} GiB"


def corpus_summary(entries: Sequence[Entry]) -> str:
    by_name = defaultdict(list)
    for entry in entries:
        by_name[entry.name].append(entry.path)
    largest = heapq.nlargest(_LARGEST, entries, key=lambda entry: entry.size_bytes)
    return _sections(
        [
            f"Total files: {len(entries)}",
            f"Total size: {size_in_words(sum(entry.size_bytes for entry in entries))}",
        ],
        {
            "By extension": _counts(entry.extension for entry in entries),
            "By tenant": _counts(entry.tenant_id or "(none)" for entry in entries),
            "Duplicate file names": [
                f"{name}: {', '.join(paths)}" for name, paths in by_name.items() if len(paths) > 1
            ],
            "Risky file names": [entry.path for entry in entries if entry.risky],
            "Largest files": [f"{size_in_words(e.size_bytes):>10}  {e.path}" for e in largest],
        },
    )


def trace_summary(events: Sequence[Event]) -> str:
    sections = {"By format": _counts(str(e.metadata.get("source_format", "?")) for e in events)}
    totals = [f"Total events: {len(events)}"]
    for key in ("tool_calls", "citations", "retrieved_sources"):
        lists, words = [getattr(event, key) for event in events], key.replace("_", " ")
        totals.append(f"Events with {words}: {sum(map(bool, lists))}")
        sections[f"Distinct {words}"] = _counts(name for names in lists for name in names)
    return _sections(totals, sections)


def _counts(names: Iterable[str]) -> list[str]:
    counts = Counter(names).most_common()
    width = min(60, max((len(name) for name, _ in counts), default=0))
    return [f"{name:<{width}}  {count}" for name, count in counts]


def _sections(opening: list[str], sections: dict[str, list[str]]) -> str:
    lines = list(opening)
    for title, rows in sections.items():
        lines += ["", f"{title}:", *("  " + row.replace("\n", "\\n") for row in rows or ["(none)"])]
    return for_terminal("\n".join(lines) + "\n")
