"""Proves a drafted case: it passes on the prompt, and fails without a line or with its opposite."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from registry.engine.run import Run
from registry.engine.runner import Outcome, Runner
from registry.features.lines.mutants import Mutants, Tester
from registry.features.lines.search import INTACT, Coverage, LineSearch, NoAnswer, Proof, Stopped
from registry.features.lines.units import Unit

PASSES_NEEDED = 5  # of as many fresh samples: a saved case must not be flaky
_REVERSALS = {
    "never": "always",
    "always": "never",
    "do not": "do",
    "don't": "do",
    "must not": "must",
    "must": "must not",
}
_REVERSIBLE = re.compile(rf"\b(?:{'|'.join(_REVERSALS)})\b", re.IGNORECASE)
_MARKUP = re.compile(r"\{+[^{}]*\}+|[{}]")


@dataclass(frozen=True)
class Trialled:
    """`units` is empty unless the case is proved."""

    why: str  # what the samples showed, as a clause
    units: Sequence[Unit] = ()
    opposite: str = ""  # what took the line's place, where deleting it changed nothing
    failure: Outcome | None = None  # on the whole prompt
    answered: bool = True


def opposite_of(rule: str) -> str:
    """For a writer that offers none."""

    def reverse(word: re.Match[str]) -> str:
        reversal = _REVERSALS[word[0].lower()]
        return reversal.capitalize() if word[0][0].isupper() else reversal

    reversal, count = _REVERSIBLE.subn(reverse, rule, 1)
    return reversal if count else f"Do the opposite of this: {rule}"


async def prove(
    run: Run,
    runner: Runner,
    tester: Tester,
    units: Sequence[Unit],
    meant: Unit | None,
    opposite: str = "",
) -> Trialled:
    """`meant` is the one of the `units` that the case was written for, if that is known."""

    def reversal(unit: Unit) -> str:
        # Its braces go, so that the writer's words are never read as a template.
        text = opposite if opposite and unit is meant else opposite_of(unit.text)
        return " ".join(_MARKUP.sub("", text).split())

    def reversed_unit(unit: Unit) -> str:
        ends_line = unit.excerpt.text[unit.end - 1] == "\n" and not unit.remainder
        return f"{reversal(unit)} {unit.remainder}" + "\n" * ends_line

    every = range(len(units))
    likeliest = [units.index(meant)] if meant else list(every)
    attempts: list[tuple[Sequence[int], Callable[[Unit], str] | None]] = [
        (likeliest, None),
        ([n for n in every if n not in likeliest], None),
        ([n for n in likeliest if not units[n].is_example], reversed_unit),
    ]
    deleting = Mutants(run, runner, units, [tester])
    try:
        if not (first := await deleting.on_prompt(0)).passed:
            why = "it fails on the prompt as it is: either its check is wrong, or this is a bug"
            return Trialled(why, failure=first)
        unresolved = None
        for lines, replacement in attempts:
            mutants = (
                Mutants(run, runner, units, [tester], replacement) if replacement else deleting
            )
            found: Coverage = await LineSearch(lines, [0], mutants).run()
            if not (found.tested or found.flaky):
                unresolved = unresolved or next(iter(found.unresolved.values()), None)
                continue
            if found.flaky or not all(await mutants(0, INTACT, range(PASSES_NEEDED))):
                return Trialled("it passes on the prompt only some of the time")
            proof = found.tested.get(likeliest[0]) or next(iter(found.tested.values()))
            proved = [units[n] for n in sorted(proof.lines)]
            return _proved(proof, proved, reversal(proved[0]) if replacement else "")
    except (NoAnswer, Stopped) as error:
        return Trialled(str(error), answered=False)
    if unresolved:
        return Trialled(unresolved, answered=not runner.stops)
    return Trialled("it passes with the line and without it, so it proves nothing")


def _proved(proof: Proof, units: Sequence[Unit], opposite: str) -> Trialled:
    without = proof.without
    why = (
        f"passed {PASSES_NEEDED} of {PASSES_NEEDED} samples with the rule, and {without.passed} of "
        f"{without.passed + without.failed} {'with its opposite' if opposite else 'without it'}"
    )
    return Trialled(why, units, opposite)
