"""`registry import`: turns the logged calls of a prompt into cases. It calls no model."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from registry import limits
from registry.catalog.case_writing import case_toml
from registry.catalog.cases import Case
from registry.catalog.prompts import PromptFolder
from registry.catalog.validation import fits
from registry.checks.expectation import Expectation
from registry.checks.leaks import texts_in
from registry.errors import RegistryError, collecting
from registry.features.logs.exchanges import Exchange, Unusable, calls_in, exchange_of
from registry.features.logs.fields import Fields, FieldStatistics, fields_of, labels_of
from registry.features.logs.masking import Masking
from registry.features.logs.matching import Matcher, Recovered, sends_the_same
from registry.features.logs.rows import NOT_JSON, read_rows
from registry.features.logs.sampling import VariedSample
from registry.formats.version import Version
from registry.hashing import digest
from registry.scan import find_secrets

_DAMAGED = re.compile("[\\ufffd\\ud800-\\udfff]")


class _Row(NamedTuple):
    line: int
    exchange: Exchange
    found: Recovered
    version: Version
    fields: Fields | None


@dataclass
class Imported:
    rows: int = 0
    matched: int = 0
    duplicates: int = 0
    present: int = 0  # chosen, but already a case
    unmatched: Counter[str] = field(default_factory=Counter)  # by reason
    first_lines: dict[str, int] = field(default_factory=dict)  # of each reason
    masked: Counter[str] = field(default_factory=Counter)  # by kind
    files: dict[str, str] = field(default_factory=dict)  # the text of each new case, by path
    without_assertions: int = 0

    def skip(self, line: int, why: str) -> None:
        self.unmatched[why] += 1
        self.first_lines.setdefault(why, line)


def import_cases(log: Path, prompt: PromptFolder, name: str | None, count: int) -> Imported:
    """At most `count` cases for one version. Writes nothing. Raises RegistryError."""
    version, versions = prompt.version(name), []
    for each in dict.fromkeys([name, *reversed(prompt.version_names)]):
        with collecting([]):  # logs often come from an earlier version
            versions.append(prompt.version(each))
    if not (matcher := Matcher(versions)):
        raise RegistryError(f"The inputs of {prompt.id} cannot be recovered from its messages.")
    result, statistics = Imported(), FieldStatistics(prompt.schema)
    sample: VariedSample[_Row] = VariedSample(count)
    for row in _matching_rows(log, matcher, result):
        inputs = _as_text(row.found)
        statistics.add(inputs, row.fields or {})
        sample.add(inputs, repr([labels_of(row.fields), row.exchange.tools]), row)
    known = {digest(case.input, case.history) for case in prompt.cases}
    for row in islice((row for row in sample.chosen() if _is_usable(row, version, result)), count):
        _add_case(result, prompt, row, statistics, known)
    result.duplicates = sample.duplicates
    return result


def _matching_rows(log: Path, matcher: Matcher, result: Imported) -> Iterator[_Row]:
    for line, value in read_rows(log):
        for record in calls_in(value):
            result.rows += 1
            try:
                exchange = _exchange(record)
                found, version = matcher.recover(exchange.turns)
            except Unusable as why:
                result.skip(line, str(why))
            else:
                result.matched += 1
                yield _Row(line, exchange, found, version, fields_of(exchange.answer))


def _exchange(record: Any) -> Exchange:
    if record is NOT_JSON:
        raise Unusable("it is not valid JSON")
    try:
        exchange = exchange_of(record)
    except (AttributeError, TypeError, KeyError, IndexError, ValueError, RecursionError) as error:
        raise Unusable("its shape is not that of a known log") from error
    texts = [exchange.answer, *(turn.text for turn in exchange.turns)]
    if not (exchange.answer.strip() or exchange.tools):
        raise Unusable("it holds no answer")
    if sum(map(len, texts)) > limits.LOGGED_CALL_CHARACTERS:
        raise Unusable(f"it is over {limits.LOGGED_CALL_CHARACTERS:,} characters long")
    if any(_DAMAGED.search(text) for text in texts):
        raise Unusable("its text is not valid Unicode")
    return exchange


def _as_text(found: Recovered) -> str:
    return "\n".join([*(turn.text for turn in found.history), *texts_in(found.inputs)])


def _named_numbers(value: Any, name: str = "") -> Iterator[str]:
    """Only its name shows a bare number to be a phone number."""
    if isinstance(value, dict):
        yield from (text for key, item in value.items() for text in _named_numbers(item, key))
    elif isinstance(value, list):
        yield from (text for item in value for text in _named_numbers(item, name))
    elif re.fullmatch(r"[\d .-]+", str(value)):
        yield f"{name}: {value}"


def _is_usable(row: _Row, version: Version, result: Imported) -> bool:
    if not sends_the_same(row.version, row.found, row.exchange.turns):
        why = "the recovered inputs do not render to its messages"
    elif not fits(version, Case("", "normal", row.found.inputs, Expectation())):
        why = "it comes from a version that took other inputs"
    else:
        return True
    result.matched -= 1
    result.skip(row.line, why)
    return False


def _add_case(
    result: Imported, prompt: PromptFolder, row: _Row, statistics: FieldStatistics, known: set[str]
) -> None:
    exchange, given = row.exchange, _as_text(row.found)
    # The whole messages too, because the template's words may be what shows a value to be a secret.
    whole = "\n".join(turn.text for turn in exchange.turns)
    in_context = (secret for secret in find_secrets(whole) if secret in given)
    fields = row.fields or {}
    named = _named_numbers([row.found.inputs, *({path[-1]: v} for path, v in fields.items())])
    mask = Masking([given, exchange.answer, *texts_in(list(fields.values())), *named], in_context)
    inputs = mask(row.found.inputs)
    history = [{"role": turn.role, "content": mask(turn.text)} for turn in row.found.history]
    key = digest(inputs, history)
    path = f"{prompt.folder}/normal/logged-{key[:8]}.toml"
    if key in known or prompt.tree.is_file(path):
        result.present += 1
        return
    known.add(key)
    expected: dict[str, Any] = {}
    for (*above, name), value in statistics.stable(row.fields or {}, given).items():
        table = expected
        for each in above:
            table = table.setdefault(each, {})
        table[name] = mask(value)
    checks = {"expected_tools": mask(sorted(set(exchange.tools)))} if exchange.tools else {}
    meta = {"source": "imported from a log"}
    if not (expected or checks):
        meta["reference"] = mask(exchange.answer)
        result.without_assertions += 1
    tables = {
        "meta": meta,
        "input": inputs,
        "expected": expected,
        "checks": checks,
        "history": history,
    }
    result.files[path] = case_toml(tables)
    result.masked += mask.counts
