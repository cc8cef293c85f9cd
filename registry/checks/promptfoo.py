"""promptfoo's assertions with promptfoo's meaning, and its weights and thresholds."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from registry import limits
from registry.checks.answer import Answer, CheckResult, quoted
from registry.checks.javascript_patterns import translated
from registry.checks.text import Undecided, search
from registry.errors import InvalidFiles
from registry.formats.promptfoo import javascript as js
from registry.formats.promptfoo_grading import SET, Assertion, Grading
from registry.wording import shortened
from registry.yamlcore import CoreDocument

_MOST_OBJECTS = 1000  # candidates that contains-json tries
_LONGEST_OBJECT = 100_000
_MOST_CELLS = 5_000_000  # of a Levenshtein table
_ENDINGS = {"complete": "stop", "cut_off": "length", "filtered": "content_filter"}
_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|\w++://\S*+)|//[^\n]*""")


class Score(NamedTuple):
    passed: bool
    value: float
    message: str = ""

    @classmethod
    def of(cls, passed: bool, message: str = "") -> "Score":
        return cls(passed, float(passed), message)


Scored = Score | Undecided  # an assertion that cannot be evaluated says why


def output_of(grading: Grading, answer: Answer) -> Any:
    """What promptfoo calls `output`: text, or an object for tool calls and structured output."""
    if answer.tool_calls:
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": as_text(c.arguments)},
            }
            for c in answer.tool_calls
        ]
        return (
            {"role": "assistant", "content": answer.text, "tool_calls": calls}
            if answer.text
            else calls
        )
    if grading.parses_json:
        with suppress(ValueError):
            return js.parse(answer.text)
    return answer.text


def as_text(output: Any) -> str:
    return output if isinstance(output, str) else js.stringify(output)


def exact_results(grading: Grading, answer: Answer) -> list[CheckResult]:
    """For a test that needs no code and no judge. Raises Undecided."""
    output = output_of(grading, answer)
    scores = {id(each): exact_score(each, output, answer) for each in grading.assertions.leaves()}
    return results_of(grading, scores)


def results_of(grading: Grading, scores: Mapping[int, Scored]) -> list[CheckResult]:
    """`scores` are by the id of each assertion.

    Raises Undecided if the test's result hangs on an assertion that has no score.
    """
    if grading.unsupported:
        raise not_supported(grading.unsupported)
    whole = grading.assertions
    worst, best = (_score(whole, scores, Score.of(assumed)) for assumed in (False, True))
    if worst.passed != best.passed:
        why = (str(each) for each in scores.values() if isinstance(each, Undecided))
        raise Undecided("; ".join(dict.fromkeys(why)))
    if whole.threshold is not None:
        return [CheckResult("threshold", best.passed, best.message)]
    each_score = ((member, _score(member, scores, Score.of(True))) for member in whole.members)
    return [CheckResult(member.name, score.passed, score.message) for member, score in each_score]


def not_supported(what: str) -> Undecided:
    return Undecided(f"not evaluated: {what} is not supported")


def _score(assertion: Assertion, scores: Mapping[int, Scored], assumed: Score) -> Score:
    if assertion.type != SET:
        found = scores[id(assertion)]
        score = found if isinstance(found, Score) else assumed
        return score._replace(passed=True) if assertion.weight == 0 else score
    members = [(member.weight, _score(member, scores, assumed)) for member in assertion.members]
    total = sum(weight for weight, _ in members)
    mean = sum(weight * score.value for weight, score in members) / total if total > 0 else 0.0
    faults = "; ".join(score.message for _, score in members if not score.passed)
    if assertion.threshold is None or not members:
        return Score(all(score.passed for _, score in members), mean, faults)
    message = f"the score is {mean:.2f}, and the threshold is {assertion.threshold:g}: {faults}"
    return Score(mean >= assertion.threshold, mean, message.removesuffix(": "))


def exact_score(assertion: Assertion, output: Any, answer: Answer) -> Scored:
    if assertion.unsupported:
        return not_supported(f"{assertion.unsupported} ({assertion.place})")
    try:
        holds, what = _TESTS[assertion.type](assertion, as_text(output), answer)
    except Undecided as error:
        return error
    except _NeverPasses as error:
        return Score.of(False, str(error))
    verb = "must not" if assertion.negated else "does not"
    return Score.of(holds != assertion.negated, f"the answer {verb} {what}")


class _NeverPasses(Exception):
    """promptfoo fails such an assertion, negated or not."""


_Finding = tuple[bool, str]  # whether it holds, and what, in words that follow "does not"


def _contains(assertion: Assertion, text: str, _: Answer) -> _Finding:
    fold = str.lower if assertion.type.startswith("i") else str
    values = assertion.value if isinstance(assertion.value, list) else [assertion.value]
    wanted, text = list(map(js.string, values)), fold(text)
    absent = [each for each in wanted if fold(each) not in text]
    if assertion.type.endswith("-any"):
        return len(absent) < len(wanted), f"contain any of {quoted(wanted)}"
    return not absent, f"contain {quoted(absent or wanted)}"


def _equals(assertion: Assertion, text: str, _: Answer) -> _Finding:
    what = f"equal {shortened(js.stringify(assertion.value), 200)}"
    if not isinstance(assertion.value, dict | list | None):
        return text == js.string(assertion.value), what
    try:
        return _sorted(js.parse(text)) == _sorted(assertion.value), what
    except ValueError:
        return False, what


def _sorted(value: Any) -> str:
    return json.dumps(js.plain(value), sort_keys=True)


def _starts_with(assertion: Assertion, text: str, _: Answer) -> _Finding:
    return text.startswith(assertion.value), f'start with "{assertion.value}"'


def _regex(assertion: Assertion, text: str, _: Answer) -> _Finding:
    try:
        found = search(translated(assertion.value), js.units(text))
    except ValueError as error:
        raise _NeverPasses(f"/{assertion.value}/ is not a valid pattern: {error}") from error
    return found is not None, f"match /{assertion.value}/"


def _is_json(assertion: Assertion, text: str, _: Answer) -> _Finding:
    try:
        return _fits(assertion, [js.parse(text)], "parse as JSON")
    except ValueError:
        return False, "parse as JSON"


def _contains_json(assertion: Assertion, text: str, _: Answer) -> _Finding:
    return _fits(assertion, _objects_in(text), "contain JSON")


def _fits(assertion: Assertion, values: Iterable[Any], what: str) -> _Finding:
    if assertion.value is None:
        return any(True for _ in values), what
    from registry.checks.schemas import first_fault

    schema, what, fault = js.plain(assertion.value), f"{what} that fits the schema", ""
    for value in values:
        try:
            if not (fault := first_fault(schema, js.plain(value))):
                return True, what
        except ValueError as error:
            raise Undecided(f"the schema at {assertion.place} cannot be used: {error}") from error
    return False, f"{what}: {fault}".removesuffix(": ")


def _objects_in(text: str) -> Iterator[Any]:
    """promptfoo is lenient: it reads each {…} as YAML, drops // comments, and closes a cut one."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        if (start := text.find("{", position)) < 0:
            return
        window = text[start : start + _LONGEST_OBJECT]
        depth, end = 0, len(window)
        for brace in re.finditer("[{}]", window):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0 or depth > limits.NESTING:
                end = brace.end()
                break
        position = start + 1
        candidate = window[:end] + "}" * depth
        with suppress(ValueError, InvalidFiles):
            yield _lenient(candidate)
            position = start + end
    raise Undecided(f"the answer has over {_MOST_OBJECTS} places where JSON could start")


def _lenient(candidate: str) -> Any:
    with suppress(ValueError):
        return js.parse(candidate)
    return CoreDocument(_COMMENT.sub(lambda match: match[1] or "", candidate), "").data


def _levenshtein(assertion: Assertion, text: str, _: Answer) -> _Finding:
    most = 5 if assertion.threshold is None else assertion.threshold
    what = f'come within {most:g} edits of "{shortened(assertion.value, 200)}"'
    first, second = js.units(text), js.units(assertion.value)
    if abs(len(first) - len(second)) > most:
        return False, what
    if len(first) * len(second) > _MOST_CELLS:
        raise Undecided(f"the texts are too long for the levenshtein at {assertion.place}")
    row = list(range(len(second) + 1))
    for number, character in enumerate(first, 1):
        above, row = row, [number]
        for position, other in enumerate(second):
            changed = above[position] + (character != other)
            row.append(min(changed, above[position + 1] + 1, row[-1] + 1))
    return row[-1] <= most, what


def _word_count(assertion: Assertion, text: str, _: Answer) -> _Finding:
    value, words = assertion.value, len(re.findall(f"[^{js.SPACE}]+", text))
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    least, most = js.number(bounds.get("min", 0)), js.number(bounds.get("max", float("inf")))
    if not (bounds.keys() & {"min", "max"} and least <= most):
        raise Undecided(f"the word-count at {assertion.place} needs a number, or a min and a max")
    return least <= words <= most, f"have {least:g} to {most:g} words: it has {words}"


def _latency(assertion: Assertion, _: str, answer: Answer) -> _Finding:
    taken, most = round(answer.seconds * 1000), assertion.threshold or 0
    return taken <= most, f"arrive within {most:g} ms: it took {taken} ms"


def _cost(assertion: Assertion, _: str, answer: Answer) -> _Finding:
    if answer.cost is None:
        raise Undecided(f"the cost at {assertion.place} needs a price under [models]")
    most = assertion.threshold or 0
    return answer.cost <= most, f"cost at most {most:g}: it cost {answer.cost:.2g}"


def _finish_reason(assertion: Assertion, _: str, answer: Answer) -> _Finding:
    reason = "tool_calls" if answer.tool_calls else _ENDINGS[answer.ending]
    return reason == assertion.value.lower(), f"end with {assertion.value}: it ends with {reason}"


_TESTS: dict[str, Callable[[Assertion, str, Answer], _Finding]] = {
    **{f"{i}contains{each}": _contains for i in ("", "i") for each in ("", "-all", "-any")},
    "contains-json": _contains_json,
    "cost": _cost,
    "equals": _equals,
    "finish-reason": _finish_reason,
    "is-json": _is_json,
    "latency": _latency,
    "levenshtein": _levenshtein,
    "regex": _regex,
    "starts-with": _starts_with,
    "word-count": _word_count,
}
