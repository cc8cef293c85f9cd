"""Whether a prompt can be used: its files parse, and each case can run and can fail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from registry.catalog.cases import SUITES, Case
from registry.catalog.nulls import null_fault, printed_null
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
        raise InvalidFiles([Problem(case.path or case.name, case.line or 1, *null_fault(name))])
    if case.input and not any(map(version.reads, case.input)):
        cause = f"none of the inputs ({', '.join(case.input)}) reaches a message"
        fix = "Use one in a template, or set user_input in prompt.toml."
        raise InvalidFiles([Problem(case.path or case.name, case.line or 1, cause, fix)])
    return messages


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
