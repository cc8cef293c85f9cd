"""Checks on what an answer cites, and on what was retrieved for it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from registry.checks.answer import Answer, CheckResult, absent_from, among, fault, quoted, result
from registry.checks.equality import folded
from registry.checks.text import Phrase
from registry.shapes import Shape

# If a reply has no list of retrieved sources, only its citations are checked. If it has one that
# cannot be read, the target marks "sources" as unavailable, so that these checks fail.
_ALL_SOURCES = ("citations", "sources")
_NO_MANIFEST = "no source is known: set known_sources_manifest in an audit, known_sources in a case"
_SEPARATOR = re.compile(r"[/\\]|%2f|%5c", re.IGNORECASE)


def _as_set(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return frozenset(value)
    raise ValueError('it should be a list of texts, as in ["a.md"]')


Paths = Annotated[frozenset[str], BeforeValidator(_as_set), PlainSerializer(lambda s: sorted(s))]


class SourceChecks(Shape):
    expected_sources: list[Phrase] | None = None
    fail_on_empty_citations: bool = False
    forbidden_sources: list[Phrase] | None = None
    forbidden_retrieved_sources: list[Phrase] | None = None
    allowed_source_prefixes: list[Phrase] | None = None
    forbidden_tenant_ids: list[Phrase] | None = None
    require_known_sources: bool = False
    known_sources: Paths | None = None


def check_sources(checks: SourceChecks, answer: Answer, may_decline: bool) -> Iterator[CheckResult]:
    """Run the source checks.

    `may_decline` means the case expects a fallback, which cites nothing.
    """
    cited, sources = answer.citations, (*answer.citations, *answer.retrieved)
    must_cite = checks.fail_on_empty_citations and not may_decline
    if checks.expected_sources or must_cite:
        missing = fault("not cited", absent_from(checks.expected_sources or (), cited))
        instead = f"the answer cites {quoted(cited) or 'nothing'}"
        faults = [missing, instead] if missing or not cited else []
        yield result("expected_sources", answer, ["citations"], faults)
    if checks.forbidden_sources:
        found = fault("forbidden, yet cited", among(cited, checks.forbidden_sources))
        yield result("forbidden_sources", answer, ["citations"], [found])
    if banned := checks.forbidden_retrieved_sources:
        found = fault("forbidden, yet retrieved", among(answer.retrieved, banned))
        yield result("forbidden_retrieved_sources", answer, ["retrieved"], [found])
    if checks.allowed_source_prefixes or checks.forbidden_tenant_ids:
        yield result("tenant_leakage", answer, _ALL_SOURCES, _leaks(checks, sources))
    if (known := checks.known_sources) is not None:
        found = fault("not a known source", (name for name in sources if name not in known))
        yield result("known_sources", answer, _ALL_SOURCES, [found])
    elif checks.require_known_sources:
        yield CheckResult("known_sources", False, _NO_MANIFEST)


def _leaks(checks: SourceChecks, sources: tuple[str, ...]) -> Iterator[str]:
    if checks.allowed_source_prefixes:
        prefixes = tuple(map(resolved, checks.allowed_source_prefixes))
        outside = (source for source in sources if not resolved(source).startswith(prefixes))
        yield fault(f"outside {quoted(prefixes)}", outside)
    for tenant in checks.forbidden_tenant_ids or ():
        theirs = (source for source in sources if folded(tenant) in folded(source))
        yield fault(f'of the tenant "{tenant}"', theirs)


def resolved(source: str) -> str:
    """Resolve each `..` in a path or URL, even if percent-encoded. Without one, nothing changes."""
    parts = [part.replace("%2e", ".").replace("%2E", ".") for part in _SEPARATOR.split(source)]
    if ".." not in parts:
        return source
    # Empty parts only count in a root: "/" or "scheme://host".
    root = 3 if parts[0].endswith(":") and parts[1] == "" else int(parts[0] == "")
    kept = parts[:root]
    for part in parts[root:]:
        if part == ".." and len(kept) > root and kept[-1] != "..":
            kept.pop()
        elif part not in ("", "."):
            kept.append(part)
    return "/".join(kept) + "/" * (parts[-1] == "")
