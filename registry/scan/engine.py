"""Runs the detectors over one text and turns their hits into findings."""

import re
from collections.abc import Iterator
from itertools import chain

from registry.decoding import decode
from registry.errors import InvalidFiles, Problem
from registry.formats.excerpts import Excerpt
from registry.scan import allowances
from registry.scan.detectors import (
    assignments,
    compliance,
    hidden,
    internals,
    personal,
    placement,
    prose,
    tables,
    templates,
    tokens,
    urls,
)
from registry.scan.document import Document
from registry.scan.findings import Hit, ScanFinding
from registry.scan.policy import Policy
from registry.scan.profiles import Profile, profile_of

_DEFAULT_POLICY = Policy()
# The surest first: where two find the same text, the earlier one names it.
_SECRET_DETECTORS = (tokens, urls, personal, assignments, tables, prose)
_LFS_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:[0-9a-f]{64}\nsize \d+\n"
_SURROUNDINGS = 40
_LONGEST_HIDDEN_TEXT = 300


def scan_text(
    text: str, path: str = "", *, policy: Policy = _DEFAULT_POLICY, profile: Profile | None = None
) -> list[ScanFinding]:
    """Findings in the text's order, with those that it allows in place (see `Finding.allowed`)."""
    document = Document(text, profile or profile_of(path))
    allowed, faulty_allowances = allowances.read(document, policy)
    hits = [*_secret_hits(document), *_other_hits(document, policy), *faulty_allowances]
    if not hits:
        return []

    from registry.scan.masking import Masker

    # A secret whose rule is off is still masked in its neighbours' excerpts.
    masker = Masker(document, [hit for hit in hits if policy.rules[hit.rule].masked])
    findings = []
    for hit in sorted(hits, key=lambda hit: hit.start):
        rule = policy.rules[hit.rule]
        if rule.severity == "off":
            continue
        line, column = document.place(hit.start)
        reason = allowed.get((line, hit.rule))
        neighbours = (
            document.before(hit.start, _SURROUNDINGS),
            document.after(hit.end, _SURROUNDINGS),
        )
        findings.append(
            ScanFinding(
                hit.rule,
                rule.severity,
                path,
                line,
                column,
                hit.message if rule.masked else masker.message(hit.message),
                masker.excerpt(hit),
                rule.fix,
                subject=document.text[hit.start : hit.end],
                surroundings="\n".join(neighbours).strip(),
                is_secret=rule.masked,
                allowed=masker.between(reason.start, reason.end).strip() if reason else None,
            )
        )
    return findings


def scan_excerpt(excerpt: Excerpt, *, policy: Policy, profile: Profile) -> list[ScanFinding]:
    """Scan a string in a source file, and place the findings on the file's lines.

    A comment inside the string would be sent, so one above the string also allows a finding.
    """
    findings = scan_text(excerpt.text, excerpt.path, policy=policy, profile=profile)
    if not findings:
        return []
    from registry.redaction import MASK

    source = Document(excerpt.source, Profile())
    allowed, _ = allowances.read(source, policy)
    first_line, _ = source.place(excerpt.span.start)
    placed = []
    for found in findings:
        line, column = excerpt.place(excerpt.offset_of(found.line or 1) + (found.column or 1) - 1)
        if comment := allowed.get((line, found.rule)) or allowed.get((first_line, found.rule)):
            reason = source.text[comment.start : comment.end].strip()
            for secret in filter(None, (each.secret for each in findings)):
                reason = reason.replace(secret, MASK)
            found = found._replace(allowed=reason)
        placed.append(found._replace(line=line, column=column))
    return placed


def scan_bytes(
    data: bytes, path: str, *, policy: Policy = _DEFAULT_POLICY, profile: Profile | None = None
) -> list[ScanFinding]:
    """Scan a saved file. One that does not decode is reported, and still searched for secrets."""
    if data.startswith(b"version https://git-lfs") and re.fullmatch(_LFS_POINTER, data):
        problem = Problem(path, None, "git holds only a pointer to it", "Take it out of Git LFS.")
        # Large data sets belong in LFS, so this one does not block.
        return [found._replace(severity="warning") for found in unreadable(problem, policy)]
    try:
        return scan_text(decode(data, path), path, policy=policy, profile=profile)
    except InvalidFiles as error:
        legible = data.replace(b"\0", b"").decode(errors="replace")
        secrets = [found for found in scan_text(legible, path, policy=policy) if found.is_secret]
        return [*unreadable(error.problems[0], policy), *secrets]


def unreadable(problem: Problem, policy: Policy) -> list[ScanFinding]:
    rule = policy.rules["unreadable-file"]
    if rule.severity == "off":
        return []
    message = f"Not scanned in full: {problem.cause}"
    place = problem.path, problem.line, None
    fix = problem.fix or rule.fix
    return [ScanFinding("unreadable-file", rule.severity, *place, message, "", fix, problem.cause)]


def find_secrets(text: str) -> list[str]:
    """The secret values in a text, for masking."""
    return [text[hit.start : hit.end] for hit in _secret_hits(Document(text, Profile()))]


def _secret_hits(document: Document) -> list[Hit]:
    hits = list(chain.from_iterable(detector.detect(document) for detector in _SECRET_DETECTORS))
    if len(hits) < 2:
        return hits
    kept = []
    taken = bytearray(len(document.text))
    for hit in sorted(hits, key=lambda hit: hit.rule == "possible-secret"):
        if taken.find(1, hit.start, hit.end) < 0:
            taken[hit.start : hit.end] = b"\1" * (hit.end - hit.start)
            kept.append(hit)
    return kept


def _other_hits(document: Document, policy: Policy) -> Iterator[Hit]:
    yield from templates.detect(document)
    yield from _hidden_hits(document)
    if not document.profile.attack:
        yield from compliance.detect(document)
        yield from internals.detect(document)
        yield from placement.detect(document)
    if (policy.blocklist or policy.patterns) and not document.profile.settings:
        from registry.scan.detectors import blocklist, custom

        yield from blocklist.detect(document, policy.blocklist)
        yield from custom.detect(document, policy.patterns)


def _hidden_hits(document: Document) -> Iterator[Hit]:
    for hit, decoded in hidden.detect(document):
        secrets = find_secrets(decoded) if decoded else []
        if document.profile.attack and not secrets:
            continue
        if decoded:
            from registry.redaction import Redactor

            redactor = Redactor()
            for secret in secrets[:_LONGEST_HIDDEN_TEXT]:
                redactor.add(secret, shortest=1)
            shown = redactor.text(decoded)
            cut = "…" * (len(shown) > _LONGEST_HIDDEN_TEXT)
            hit = hit._replace(message=f'Hidden text: "{shown[:_LONGEST_HIDDEN_TEXT]}{cut}"')
        yield hit
