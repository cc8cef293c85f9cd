"""Whether a chain can be used: its steps load, and each case can run and can fail."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from registry.catalog.cases import Case
from registry.catalog.chains import INPUT, ChainFolder, Step, inputs_of
from registry.catalog.nulls import null_fault, printed_null
from registry.catalog.validation import file_problems
from registry.errors import InvalidFiles, Problem, collecting, suggest

STEPS = "steps"  # in a case's assertions, the table of every step's output
_STEP_ASSERTION = re.compile(rf"(?:\$\.)?{STEPS}\.([\w-]+)")


def step_in(assertion: str) -> str | None:
    """The step that a name such as "steps.extract.severity" is about."""
    match = _STEP_ASSERTION.match(assertion)
    return match[1] if match else None


def load_problems(chain: ChainFolder) -> list[Problem]:
    """What keeps the chain's files, or its steps', from loading."""
    problems: list[Problem] = []
    for part in ("cases", "accepted"):
        with collecting(problems):
            getattr(chain, part)
    with collecting(problems):
        for step in chain.steps:
            problems += file_problems(step.prompt, [step.version.name])
    return list(dict.fromkeys(problems))


def chain_problems(chain: ChainFolder) -> list[Problem]:
    if problems := load_problems(chain):
        return problems
    for name in chain.config.untrusted:
        if name not in chain.inputs:
            cause = f"the untrusted input '{name}' reaches no step"
            fix = f"Attacks placed there would test nothing. {suggest(name, chain.inputs)}"
            problems += chain.problem(("untrusted",), cause, fix).problems
    return problems + [
        Problem(case.path or case.name, case.line or 1, *fault)
        for case in chain.cases
        for fault in (*input_faults(chain.steps, case), *_assertion_faults(chain, case))
    ]


def input_faults(steps: Sequence[Step], case: Case) -> Iterator[tuple[str, str]]:
    """The cause and fix of each reason why the steps cannot take a case."""
    used = set()
    for step in steps:
        linked = {link.fields[0] for link in step.links.values() if link.origin == INPUT}
        used |= linked | {n for n in case.input if step.version.reads(n) and n not in step.links}
        for name in sorted(linked.difference(case.input) or _undefined(step, case.input)):
            offer = suggest(name, case.input) if case.input else ""
            fix = f"Supply it, or map it under that step's inputs in pipeline.toml. {offer}"
            yield f"the step '{step.name}' needs the input '{name}'", fix
        with collecting([]):  # an input that is missing was reported above
            if null := printed_null(step.version, _with_stand_ins(step, case.input)):
                yield null_fault(null)
    if case.input and not used:
        yield f"none of the inputs ({', '.join(case.input)}) reaches a step", "Correct their names."
    if case.history and not any(step.takes_history for step in steps):
        yield "no step takes the history", "Set history = true on a step in pipeline.toml."
    if case.follow_ups:
        yield "a chain's case cannot have follow_ups", "Write earlier turns as [[history]]."


def _with_stand_ins(step: Step, inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {**inputs, **dict.fromkeys(step.links, "{}")}


def _undefined(step: Step, inputs: Mapping[str, Any]) -> set[str]:
    """A template may name an input and do without it, so it is tried, with stand-ins for links."""
    absent = set(inputs_of(step.version).difference(inputs, step.links))
    if absent:
        try:
            step.version.render(_with_stand_ins(step, inputs))
        except InvalidFiles as error:
            causes = [problem.cause for problem in error.problems]
            return {name for name in absent if any(c.startswith(f"'{name}'") for c in causes)}
    return set()


def _assertion_faults(chain: ChainFolder, case: Case) -> Iterator[tuple[str, str]]:
    expectation, names = case.expectation, [step.name for step in chain.steps]
    for table in (expectation.expected, expectation.attack_target):
        nested = table[STEPS] if isinstance(table.get(STEPS), dict) else ()
        for key in (*table, *(f"{STEPS}.{inner}" for inner in nested)):
            if (name := step_in(key)) and name.casefold() not in map(str.casefold, names):
                yield f"the chain has no step '{name}'", suggest(name, names)
    for name, checks in expectation.step_checks.items():
        if name not in names:
            yield f"the chain has no step '{name}'", suggest(name, names)
        if checks.rubric or checks.python:
            what = "a rubric" if checks.rubric else "a python check"
            yield f"{what} grades the last step only", "Move it to [checks]."
    validated = any(step.prompt.schema or step.prompt.output.model for step in chain.steps)
    if not (validated or expectation.asserts_something()):
        fix = "Add [expected], [attack_target] or [checks]."
        yield "the case asserts nothing, so it could never fail", fix
