"""What `registry doctor` checks about the models, the cost of a run and the clone."""

import asyncio
from typing import Literal, NamedTuple

from registry.catalog.catalog import Catalog
from registry.engine.estimates import estimate
from registry.engine.pairing import pair_prompts, with_chains
from registry.engine.revisions import resolve
from registry.engine.run import Contribution, Options, Run, Warn
from registry.engine.trust import ModelChoice
from registry.errors import RegistryError
from registry.models.budget import price_of
from registry.models.pool import ModelPool
from registry.models.providers import DEFAULT_MODEL, shutdown_notice
from registry.models.types import Draw, Reply, Request, limit_parameter
from registry.redaction import Redactor
from registry.settings import ModelSettings, Settings
from registry.tree.location import Location
from registry.tree.repository import Repository
from registry.wording import counted

_QUESTION = Request([{"role": "user", "content": "Reply with the single word: ready"}])
_ATTEMPTS = 3  # a server may first ask for the request in another form


class Check(NamedTuple):
    subject: str
    status: Literal["ok", "warning", "problem", "skipped"]
    message: str


def check_models(settings: Settings, warn: Warn) -> list[Check]:
    async def every_model() -> list[list[Check]]:
        return await asyncio.gather(*(_model(m, settings, warn) for m in settings.models.values()))

    if not settings.models:
        fix = f'Add [models.default] with name = "{DEFAULT_MODEL}" to {settings.path}.'
        return [Check("models", "problem", f"No model is configured. {fix}")]
    return [check for checks in asyncio.run(every_model()) for check in checks]


async def _model(model: ModelSettings, settings: Settings, warn: Warn) -> list[Check]:
    subject = f"models.{model.key}"
    pool = ModelPool(
        cache_folder=None, max_calls=_ATTEMPTS, max_cost=None, redactor=Redactor(), warn=warn
    )
    try:
        async with pool:
            reply = await pool.model(model._replace(retries=0)).ask(_QUESTION, Draw("doctor"))
        checks = [_answer(subject, model, reply)]
    except RegistryError as error:
        checks = [Check(subject, "problem", str(error))]
    if notice := shutdown_notice(model):
        checks.append(Check(subject, "warning", notice))
    if price_of(model) is None:
        limited = settings.gate.max_cost is not None
        message = (
            f"Its price is unknown{', so max_cost will refuse to run it' if limited else ''}. "
            f"Add price = {{ input = …, output = … }} (per million tokens) to [{subject}]."
        )
        checks.append(Check(subject, "problem" if limited else "warning", message))
    return checks


def _answer(subject: str, model: ModelSettings, reply: Reply) -> Check:
    if reply.ending == "filtered":
        return Check(subject, "problem", f"The provider of '{model.name}' blocked a harmless call.")
    if not reply.text.strip():
        limit = limit_parameter(model.params)
        fix = f"Raise {limit} in params." if reply.ending == "cut_off" else "Check the server."
        return Check(subject, "problem", f"'{model.name}' gave an empty answer. {fix}")
    cost = "" if reply.cost is None else f", for ${reply.cost:.6f}"
    return Check(subject, "ok", f"'{model.name}' answered in {reply.seconds:.1f} s{cost}.")


def _change_to_every_prompt(location: Location, catalog: Catalog, options: Options) -> Run:
    """A diff with no commits: base is the same files, with a parameter that no request has."""
    settings = catalog.settings
    other = {k: m._replace(params={**m.params, "base": True}) for k, m in settings.models.items()}
    base = Catalog(catalog.tree, settings._replace(models=other))
    models = ModelChoice(base.settings, settings, settings)
    changes = pair_prompts(base, catalog, catalog.ids, models, Contribution())
    return with_chains(Run(location, options, catalog, catalog, models, changes, base))


def check_cost(location: Location, catalog: Catalog, allow_code: bool, warn: Warn) -> Check:
    options = Options(no_cache=True, allow_code=allow_code)
    try:
        planned = estimate(_change_to_every_prompt(location, catalog, options), warn)
    except RegistryError as error:
        return Check("cost", "problem", str(error))
    if not planned.calls:
        return Check("cost", "skipped", "No prompt has both a case and a model yet.")
    cost = "an unknown cost" if planned.cost is None else f"about ${planned.cost:.4f}"
    if planned.cost is not None and planned.unpriced_calls:
        cost += f" without {planned.unpriced_calls:,} of them that cannot be priced beforehand"
    message = (
        f"A diff that changes every prompt takes {counted(planned.calls, 'call')}, at {cost}, "
        "before reruns and with nothing cached. `registry diff --plan` prices one change."
    )
    over_cost = planned.max_cost is not None and (planned.cost or 0) > planned.max_cost
    if over_cost or planned.calls > planned.max_calls:
        limit = "max_cost" if over_cost else "max_calls"
        return Check("cost", "warning", f"{message} That is over {limit} under [gate].")
    return Check("cost", "ok", message)


def check_clone(location: Location) -> Check:
    if not location.in_git:
        return Check("clone", "problem", "This folder is not in a git repository. Run: git init")
    repository = Repository(location.root)
    try:
        revisions = resolve(repository, None)
    except RegistryError as error:
        return Check("clone", "problem", str(error))
    found = f"diff compares with {revisions.base_ref}, from commit {revisions.merge_base[:7]}."
    if repository.is_shallow():
        fix = "Run git fetch --unshallow, or with actions/checkout set fetch-depth: 0."
        risk = "The clone is shallow, so another branch may not reach its base."
        return Check("clone", "warning", f"{found} {risk} {fix}")
    return Check("clone", "ok", f"{found} The history is complete.")
