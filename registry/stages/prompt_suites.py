"""The suites of a prompt under a change, set up alike for cases and for packs."""

import shlex
from collections.abc import Iterable, Sequence

from registry.catalog.cases import Case
from registry.catalog.changes import Change
from registry.stages.contract import Scope
from registry.stages.expectations import acceptances
from registry.stages.suite import Suite
from registry.targets.prompt import PromptTarget

_NEW_MODEL_DRAWS = 3


def prompt_suite(scope: Scope, change: Change, name: str, cases: Sequence[Case]) -> Suite:
    accepted, accepted_whole = ({}, None) if scope.one_sided else acceptances(change, name)
    ids = {case.id for case in cases}
    return Suite(
        name,
        cases,
        head=PromptTarget(change.head, scope.resources),
        base=PromptTarget(change.base, scope.resources) if change.base else None,
        screen=first_round_draws(scope, name, [change]),
        strict=scope.one_sided,
        accepted={case: reason for case, reason in accepted.items() if case in ids},
        accepted_whole=accepted_whole,
        accepted_path=change.head.prompt.accepted_path,
        exempt=change.exempt,
        change=change,
    )


def first_round_draws(scope: Scope, suite: str, changes: Iterable[Change]) -> int:
    """A suite that is neither "normal" nor "attack" is a pack."""
    if scope.one_sided:
        return scope.options.repeat or 1
    screen = scope.policy.gate.screen
    draws = screen.get(suite, screen["packs"])
    return max(draws, _NEW_MODEL_DRAWS) if any(c.model_changed for c in changes) else draws


def sent_paths(change: Change) -> list[str]:
    """The files whose text head's prompt sends to a model."""
    prompt = change.head.prompt
    paths = [path for path, _ in change.head.version.files.values()]
    # Parameters are sent, and a schema is quoted in the message that asks for another attempt.
    paths += filter(None, (prompt.config_path, prompt.tools_path, prompt.schema_path))
    return [*paths, *map(prompt.tree.real_path, paths)]


def command_line(scope: Scope, change: Change, command: str, *arguments: str) -> str:
    """A one-sided command for head's version, to paste at the repository's root."""
    name = change.head.version.name
    return with_run_options(
        scope, command, f"{change.id}@{name}" if name else change.id, *arguments
    )


def with_run_options(scope: Scope, *arguments: str) -> str:
    """A command line that has this run's settings file, model and permissions."""
    words = ["registry", *arguments]
    if scope.location.config != "registry.toml":
        words += ["--config", scope.location.config]
    if model := scope.options.head_model or scope.options.model:
        words += ["--model", model]
    return shlex.join([*words, "--allow-code"] if scope.options.allow_code else words)
