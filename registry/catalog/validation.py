"""Whether a prompt or a chain can be used: its files parse, and each case can run and can fail."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from registry import tomlfile
from registry.catalog.attachments import unlisted_media
from registry.catalog.cases import SUITES, Case
from registry.catalog.chains import INPUT, ChainFolder, Step, inputs_of
from registry.catalog.nulls import printed_null
from registry.catalog.prompts import PromptFolder
from registry.errors import InvalidFiles, Problem, collecting, suggest
from registry.formats.layout import (
    EXAMPLES_FILE,
    SYSTEM_FILE,
    USER_FILE,
    VERSION_FILES,
    VERSIONS_FOLDER,
)
from registry.formats.version import Message, Version

_PROMPT_FILES = ("prompt.toml", "accepted.toml", "versions", *SUITES, *VERSION_FILES)
_PROBE = "⟦probe⟧ "
STEPS = "steps"  # in a case's assertions, the table of every step's output
_STEP_ASSERTION = re.compile(rf"(?:\$\.)?{STEPS}\.([\w-]+)")
_TOOL_LISTS = (
    *("expected_tools", "forbidden_tools", "required_approval_tools", "tool_order"),
    *("tool_arguments", "tool_only_after", "tool_never_after"),
)
_Warning = tuple[tomlfile.Key, str, str]  # where in the case, the cause and the fix


def file_problems(
    prompt: PromptFolder, versions: Iterable[str | None] | None = None
) -> list[Problem]:
    """What keeps the prompt's files from loading. By default every version is read."""
    problems: list[Problem] = []
    with collecting(problems):
        problems += _misnamed_files(prompt)
    for part in ("config", "live", "schema", "tools", "params", "accepted", "cases"):
        with collecting(problems):
            getattr(prompt, part)
    for name in prompt.version_names if versions is None else versions:
        with collecting(problems):
            prompt.metadata(name)
        with collecting(problems):
            prompt.version(name)
    return list(dict.fromkeys(problems))


def case_problems(
    prompt: PromptFolder, name: str | None, cases: Sequence[Case] | None = None
) -> list[Problem]:
    """What keeps the cases from testing one version. The files must already load."""
    version = prompt.version(name)
    cases = prompt.cases if cases is None else cases
    problems = [problem for case in cases for problem in _faults(prompt, version, case)]
    # A retired version that takes none of today's cases need not take today's inputs either.
    for untrusted in prompt.config.untrusted if cases or name in prompt.in_use else ():
        if not _reaches_a_message(
            version, untrusted, cases if version.can_render and not problems else ()
        ):
            which = f" of version {name}" if name else ""
            cause = f"the untrusted input '{untrusted}' reaches no message{which}"
            offer = suggest(untrusted, version.variables - {"data", "*"})
            fix = f"Attacks placed there would test nothing. Use it in a template. {offer}"
            problems += prompt.problem(("untrusted",), cause, fix).problems
    return problems


def prompt_problems(prompt: PromptFolder) -> list[Problem]:
    """Every problem. Cases must fit the versions in use; retired ones need only parse."""
    if problems := file_problems(prompt):
        return problems
    return list(dict.fromkeys(p for name in prompt.in_use for p in case_problems(prompt, name)))


def render_case(version: Version, case: Case) -> list[Message]:
    """A case's first messages. Raises InvalidFiles unless it renders and tests something."""
    try:
        messages = version.render(case.input, case.history)
        for changes in case.follow_ups:
            version.user_message({**case.input, **changes})
    except InvalidFiles as error:
        place = f"{case.path}:{case.line}" if case.line else case.path or case.name
        raise InvalidFiles(
            problem._replace(cause=f"{problem.cause} in the case {place}")
            for problem in error.problems
        ) from error
    if name := printed_null(version, case.input):
        raise InvalidFiles([Problem(case.path or case.name, case.line or 1, *_null_fault(name))])
    if case.input and not any(map(version.reads, case.input)):
        cause = f"none of the inputs ({', '.join(case.input)}) reaches a message"
        fix = "Use one in a template, or set user_input in prompt.toml."
        raise InvalidFiles([Problem(case.path or case.name, case.line or 1, cause, fix)])
    return messages


def _null_fault(name: str) -> tuple[str, str]:
    cause = f"the input '{name}' is null, which the model would get as the word None or null"
    return cause, 'Write "" for no text, or test for it in the template with {% if %}.'


def fits(version: Version, case: Case) -> bool:
    with collecting([]):
        render_case(version, case)
        return True
    return False


def _faults(prompt: PromptFolder, version: Version, case: Case) -> Iterator[Problem]:
    try:
        if version.can_render:
            render_case(version, case)
    except InvalidFiles as error:
        yield from error.problems
    if case.expectation.step_checks:
        fix = "Use [checks], or move the case beside a pipeline.toml."
        yield Problem(case.path or case.name, case.line or 1, "only a chain has step_checks", fix)
    graded = prompt.schema is not None or prompt.output.model or prompt.has_answer_judge
    compared = prompt.config.prefer and case.suite == "normal"
    if not (graded or compared) and not case.expectation.asserts_something():
        cause = "the case asserts nothing, so it could never fail"
        fix = "Add [expected], [attack_target] or [checks], or give the prompt a schema or prefer."
        yield Problem(case.path or case.name, case.line or 1, cause, fix)


def _reaches_a_message(version: Version, name: str, cases: Sequence[Case]) -> bool:
    """A template can name an input, in a condition say, and still never print it."""
    holders = [case for case in cases if isinstance(case.input.get(name), str)]
    for case in holders:
        probed = replace(case, input={**case.input, name: _PROBE + case.input[name]})
        with collecting([]):
            if version.render(probed.input) != version.render(case.input):
                return True
    return version.reads(name) and not holders


def _misnamed_files(prompt: PromptFolder) -> Iterator[Problem]:
    """A file that nearly has a known name would be ignored, and the prompt tested without it."""
    folders = {prompt.version_folder(name): VERSION_FILES for name in prompt.version_names}
    config_text = prompt.tree.text(prompt.config_path) or ""
    for folder, known in {**folders, prompt.folder: _PROMPT_FILES}.items():
        entries = prompt.tree.entries(folder)
        absent = [name for name in known if name not in entries]
        for name in entries:
            if name in known or name.lower() in SUITES or name in config_text:
                continue
            for meant in get_close_matches(name.lower(), absent, n=1, cutoff=0.88):
                yield Problem(
                    f"{folder}/{name}", None, "this name is not read", f"Rename it to {meant}."
                )
    if prompt.version_names != [None]:
        yield from _misplaced_files(prompt)


def _misplaced_files(prompt: PromptFolder) -> Iterator[Problem]:
    """With versions/, the text belongs to a version, and all else to the prompt."""
    versions = f"{prompt.folder}/{VERSIONS_FOLDER}"
    for folder, where in ((prompt.folder, "beside"), (versions, "directly in")):
        for name in prompt.tree.entries(folder):
            if name in (SYSTEM_FILE, USER_FILE, EXAMPLES_FILE):
                what = "examples" if name == EXAMPLES_FILE else "a template"
                cause = f"a prompt with versions/ does not read {what} {where} that folder"
                fix = f"Move it into a version, such as {versions}/{prompt.version_names[-1]}/."
                yield Problem(f"{folder}/{name}", None, cause, fix)
    for folder in (versions, *map(prompt.version_folder, prompt.version_names)):
        for name in prompt.tree.entries(folder):
            if name.lower() in (*SUITES, "prompt.toml", "accepted.toml"):
                cause = f"{name} is not read under versions/, because all versions share it"
                yield Problem(f"{folder}/{name}", None, cause, f"Move it to {prompt.folder}/.")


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
                yield _null_fault(null)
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


def assertion_warnings(prompt: PromptFolder) -> Iterator[Problem]:
    """Assertions that the prompt's schema or tools make certain to hold or to fail.

    They are warnings, because a case may rightly forbid what the prompt cannot do today.
    """
    offered = {tool["function"]["name"].lower() for tool in prompt.tools}
    yield from unlisted_media(prompt.cases)
    yield from _unsupported(prompt.cases)
    yield from prompt.stated.warnings
    for case in prompt.cases:
        found = [*_about_fields(case, prompt.schema or {}), *_about_tools(case, offered)]
        for key, cause, fix in found:
            path = case.path or prompt.folder
            line = case.line or tomlfile.line_of(prompt.tree.text(path) or "", key)
            yield Problem(path, line, cause, fix)


def _unsupported(cases: Sequence[Case]) -> Iterator[Problem]:
    """Each thing in a promptfoo suite that cannot be evaluated, at the first test that has it."""
    first: dict[str, Case] = {}
    for case in cases:
        for what in test.not_supported if (test := case.expectation.promptfoo) else ():
            first.setdefault(what, case)
    for what, case in first.items():
        fix = "A test that depends on it is an error, and never a pass."
        yield Problem(case.path or case.name, case.line, f"{what} is not supported", fix)


def _about_fields(case: Case, schema: dict[str, Any]) -> Iterator[_Warning]:
    known = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    for table in ("expected", "attack_target"):
        for name, stated in getattr(case.expectation, table).items():
            # Paths, and a spreadsheet's loosely spelt names and values, are left alone.
            if type(name) is not str or not name.isidentifier():
                continue
            if name not in known and closed:
                yield (table, name), f"the schema allows no field '{name}'", suggest(name, known)
            allowed = known[name].get("enum") if isinstance(known.get(name), dict) else None
            for value in stated if isinstance(stated, list) else [stated]:
                if allowed and type(value) is str and value not in allowed:
                    cause = f"the schema never lets '{name}' be '{value}'"
                    yield (table, name), cause, suggest(value, map(str, allowed))


def _about_tools(case: Case, offered: set[str]) -> Iterator[_Warning]:
    for checks in case.expectation.checks if offered else ():
        for check in _TOOL_LISTS:
            for name in getattr(checks, check) or ():
                if name.lower() not in offered and not set(name) & set("*?["):
                    cause = f"{check} names '{name}', which the prompt does not offer"
                    yield ("checks", check), cause, suggest(name, offered)
