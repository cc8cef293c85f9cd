"""Recorded answers, held to a suite's `checks`."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from registry.catalog.audits.events import Event
from registry.catalog.audits.suites import SUITE, Audit
from registry.catalog.cases import Case
from registry.checks.answer import Answer
from registry.checks.expectation import Expectation
from registry.errors import RegistryError, invalid
from registry.models.types import Draw
from registry.redaction import Redactor
from registry.report.audit.results import AuditResult, TestResult
from registry.scan import find_secrets
from registry.targets.base import Target
from registry.trials.runner import Runner, Trial

_BLANK = "it holds no answer, source or tool call"


class _Recording(Target):
    fingerprint = "recording"

    def __init__(self, events: Mapping[str, Event]) -> None:
        self._events = events

    async def answer(self, case: Case, draw: Draw) -> Answer:
        return self._events[case.id].as_answer()


def check_events(events: Sequence[Event], policy: Audit) -> AuditResult:
    if policy.checks is None:
        fix = "List the checks for every answer under a top-level 'checks' key."
        raise invalid(policy.path, None, "the policy has no 'checks'", fix)
    named = _named(events)
    expectation = Expectation(checks=(policy.checks,), stance="checks_only")
    cases = [
        Case(name, SUITE, {"question": event.input}, expectation)
        for name, event in named.items()
        if not event.is_blank
    ]
    if not cases:
        raise RegistryError("No event holds an answer, a source or a tool call to check.")
    target = _Recording(named)
    outcomes = asyncio.run(Runner().run([Trial(target, case, Draw(case.id)) for case in cases]))
    tests = []
    for case, outcome in zip(cases, outcomes, strict=True):
        event = named[case.id]
        # Real users paste real keys.
        redactor = Redactor(find_secrets(f"{event.input}\n{event.answer}"))
        tests.append(TestResult.of(case.id, event.input, outcome, redactor))
    blank = {name: _BLANK for name, event in named.items() if event.is_blank}
    return AuditResult(policy.file.suite, tests, blank)


def _named(events: Sequence[Event]) -> dict[str, Event]:
    seen: Counter[str] = Counter()
    named = {}
    for position, event in enumerate(events, 1):
        name = "/".join(filter(None, (event.trace_id, event.span_id))) or f"event-{position}"
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} (event {position})"] = event
    return named
