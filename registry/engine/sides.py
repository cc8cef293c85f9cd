"""What a run compares: two revisions, two versions in one tree, or one side alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, find_chain
from registry.catalog.lookup import catalog_of, select
from registry.catalog.validation import case_problems, file_problems
from registry.engine.building import allow_building
from registry.engine.pairing import pair_prompts, with_chains
from registry.engine.run import Contribution, History, Options, Run, no_baseline
from registry.engine.subjects import Change
from registry.engine.trust import TESTED_FIELDS, ModelChoice
from registry.errors import InvalidFiles, NotFound, Problem, RegistryError, collecting, suggest
from registry.report.shape import Excuse, Reason, Revision, Skipped
from registry.settings import Settings, default_settings, load_settings
from registry.tree.base import Tree
from registry.tree.folder import FolderTree
from registry.tree.location import Location

if TYPE_CHECKING:
    from registry.engine.revisions import Revisions
    from registry.tree.repository import Repository


def one_side(location: Location, options: Options, catalog: Catalog | None = None) -> Run:
    """The prompts that `options` names, or all of them, in the work tree unless given a catalog."""
    run = Run.of(location, options, catalog or Catalog.of_work_tree(location))
    problems: list[Problem] = []
    changes = []
    for name in dict.fromkeys(options.prompts or run.head.ids):
        with collecting(problems):
            prompt, version = select(run.head, name)
            if isinstance(prompt, ChainFolder):
                continue
            if faults := file_problems(prompt, [version]) or case_problems(prompt, version):
                raise InvalidFiles(faults)
            changes.append(Change(None, run.models.subject("head", prompt, version)))
    if problems:
        raise InvalidFiles(problems)
    return with_chains(replace(run, changes=changes))


def two_versions(location: Location, options: Options, old: str, new: str) -> Run:
    """Two prompts or versions of the work tree, such as ID@01 and ID@02."""
    run = one_side(location, replace(options, prompts=[new]))
    if not run.prompt_changes:
        raise RegistryError(f"{new} is a chain, which has no versions. Compare two commits.")
    catalog, head = run.head, run.prompt_changes[0].head
    prompt, version = catalog.select(old)
    if problems := file_problems(prompt, [version]):
        raise InvalidFiles(problems)
    models = replace(run.models, head_only=options.head_model)
    change = Change(
        models.subject("base", prompt, version),
        models.subject("head", head.prompt, head.version.name),
        live=False,
    )
    return replace(
        run,
        options=options,
        models=models,
        changes=[change],
        base=catalog,
        base_revision=Revision(ref=old, commit=None),
        head_revision=Revision(ref=new, commit=None),
    )


class _Sides(NamedTuple):
    """Two revisions, once it is decided whose config and cases each is read with."""

    base: Catalog
    head: Catalog
    trusted: Catalog
    models: ModelChoice
    revisions: "Revisions"
    history: History

    def run(self, location: Location, options: Options, ids: set[str], noted: Contribution) -> Run:
        base, head, trusted, models, revisions, history = self
        changes = pair_prompts(base, head, ids, models, noted)
        run = Run(
            location,
            options,
            head,
            trusted,
            models,
            changes,
            base,
            history,
            Revision(ref=revisions.head_ref, commit=revisions.head),
            Revision(ref=revisions.base_ref, commit=revisions.merge_base),
            noted,
        )
        return with_chains(run)


def two_revisions(location: Location, options: Options, written: str | None) -> Run:
    from registry.engine.affected import affected_ids
    from registry.engine.discovery import BlindSpots, config_on_base, refuse_sparse
    from registry.engine.merged_cases import with_merged_cases
    from registry.engine.revisions import resolve
    from registry.tree.repository import Repository

    if not location.in_git:
        raise RegistryError("diff compares commits, and this folder is not in a git repository.")
    repository = Repository(location.root)
    revisions = resolve(repository, written)
    noted = Contribution()
    head_tree = repository.tree(revisions.head) if revisions.head else FolderTree(location.root)
    base_tree, tip_tree = repository.tree(revisions.merge_base), repository.tree(revisions.tip)
    if options.using:
        return _replay_of_the_past(location, options, repository, revisions, head_tree)
    own = load_settings(head_tree, location.config)
    paths = repository.changed_paths(revisions.merge_base, revisions.head)
    former = config_on_base(base_tree, head_tree, own, paths)
    before = _settings_on_base(base_tree, former, Contribution())
    if paths and revisions.head is None:
        refuse_sparse(repository, [own.path, *own.roots, *before.roots])
    on_tip = own.path if tip_tree.is_file(own.path) else former
    trusted = _trusted(Catalog(head_tree, own), tip_tree, on_tip, revisions, options, noted)
    policy = trusted.settings
    head = trusted if policy is own else Catalog(head_tree, _with_roots_of(own, policy))
    # A trusted head may move the roots, and its prompts are then found under their old ones.
    base = Catalog(base_tree, before if policy is own else _with_roots_of(before, policy))
    models = ModelChoice(before, own, policy, options.model, options.head_model)
    if options.allow_code:
        allow_building([base, head], location, policy, trusted=trusted is head)
    history = History(repository, revisions.merge_base, revisions.head, paths)
    every = options.head_model or _differ(before, own) or {*before.roots} != {*own.roots}
    ids = {*base.ids, *head.ids} if every else affected_ids(base, head, history)
    ids = _narrowed(ids, base, head, options.prompts)
    sides = _Sides(base, head, trusted, models, revisions, history)
    run = sides.run(location, options, ids, noted)
    unseen = BlindSpots(run, base, history, own)
    noted.reasons += (Reason(verdict="inconclusive", text=text) for text in unseen)
    if revisions.tip == revisions.merge_base:
        return run
    return with_merged_cases(
        run, Catalog(tip_tree, _settings_on_base(tip_tree, on_tip, Contribution()))
    )


def _replay_of_the_past(
    location: Location,
    options: Options,
    repository: "Repository",
    revisions: "Revisions",
    end: Tree,
) -> Run:
    """`--using REF`: both sides get that ref's config and cases, and the ref is trusted."""
    from registry.catalog.registration import Registration, loads

    using, noted = repository.commit(options.using or ""), Contribution()
    today = catalog_of(repository.tree(using), location)
    if not (today.ids and today.settings.exists):
        fix = "Name a ref that has them, such as --using main."
        raise RegistryError(
            f"--using {options.using}: it has no {location.config} or no prompt. {fix}"
        )
    registration, settings = Registration(repository, using, today), today.settings
    trees = (repository.tree(revisions.merge_base), end)
    base, head = (Catalog(registration.over(tree), settings) for tree in trees)
    if options.allow_code:
        allow_building([base, head], location, settings)
    paths = repository.changed_paths(revisions.merge_base, revisions.head)
    ids = _narrowed(set(today.ids), today, today, options.prompts)
    for id in sorted(id for id in ids if not (loads(base, id) or loads(head, id))):
        ids.remove(id)
        if edited := [path for path, _ in today.prompt(id).source_places if path in paths]:
            text = f"{edited[0]} changed, and {id} cannot be read from it on either side"
            noted.reasons.append(Reason(verdict="inconclusive", text=text))
        noted.skipped.append(
            Skipped(stage="replay", reason=f"{id} did not exist yet in this range")
        )
    if not ids:
        raise RegistryError(f"No prompt of {options.using} has its text in this range yet.")
    for id in ids:
        for prompt in filter(None, (base.find(id), head.find(id))):
            # Those in a promptfoo or .prompt.yml file stand beside the old text, so no mount helps.
            if prompt.config.source and prompt.config.source.file:
                prompt.cases = today.prompt(id).cases
    if _differ(*(_settings_on_base(tree, settings.path, Contribution()) for tree in trees)):
        text = (
            f"this range changes a model in {settings.path}, and --using runs both sides on "
            f"the models of {options.using}. To compare the two, use --head-model"
        )
        noted.reasons.append(Reason(verdict="inconclusive", text=text))
    models = ModelChoice(settings, settings, settings, options.model, options.head_model)
    # An audit tests a running app, which is today's whatever the commit.
    options = replace(options, stages=[stage for stage in options.stages if stage != "audit"])
    history = History(repository, revisions.merge_base, revisions.head, paths)
    sides = _Sides(base, head, today, models, revisions, history)
    return sides.run(location, options, ids, noted)


def _trusted(
    head: Catalog,
    tip: Tree,
    on_tip: str,
    revisions: "Revisions",
    options: Options,
    noted: Contribution,
) -> Catalog:
    from registry.engine.revisions import in_ci

    path = head.settings.path
    if options.trust_head:
        reason = "--trust-head: the change's own settings judge it"
        noted.excuses.append(Excuse(kind="trusted-head", subject=path, reason=reason, path=path))
        return head
    if not in_ci() and (revisions.head is None or not tip.is_file(on_tip)):
        return head
    return Catalog(tip, _settings_on_base(tip, on_tip, noted))


def _settings_on_base(tree: Tree, path: str, noted: Contribution) -> Settings:
    """Invalid settings count as none, so that their repair can merge."""
    try:
        return load_settings(tree, path)
    except InvalidFiles as error:
        noted.findings.append(no_baseline(path, error.problems[0]))
        return default_settings(path)


def _with_roots_of(settings: Settings, policy: Settings) -> Settings:
    """A side's prompts are looked for under its own roots and the trusted ones."""
    return settings._replace(roots=tuple(dict.fromkeys([*policy.roots, *settings.roots])))


def _differ(before: Settings, after: Settings) -> bool:
    """Whether a model that base has is gone, or would now answer differently."""
    return any(
        key not in after.models or getattr(model, name) != getattr(after.models[key], name)
        for key, model in before.models.items()
        for name in TESTED_FIELDS
    )


def _narrowed(ids: set[str], base: Catalog, head: Catalog, chosen: Sequence[str]) -> set[str]:
    for id in chosen:
        if not (head.find(id) or base.find(id) or find_chain(head, id)):
            raise NotFound(f"There is no prompt '{id}'. {suggest(id, head.ids)}")
    # Removed prompts stay, as one of them may be a chosen prompt's old name.
    return {id for id in ids if id in chosen or not head.find(id)} if chosen else ids
