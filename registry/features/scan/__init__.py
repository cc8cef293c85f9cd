"""The scan stage of `diff`: what the change brings in, at its head or anywhere in its history."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence

from registry.catalog.catalog import Catalog
from registry.engine.run import Contribution, History, Plan, Run
from registry.engine.subjects import PromptSubject
from registry.errors import Problem
from registry.formats.layout import PROMPT_FILE
from registry.report.shape import Excuse, Reason
from registry.report.shape import Finding as ReportedFinding
from registry.scan import baseline, find_secrets
from registry.scan.findings import ScanFinding
from registry.scan.policy import load_policy
from registry.scan.selection import PromptFiles, may_be_source
from registry.tree.base import Tree
from registry.tree.plumbing import nul_separated
from registry.wording import counted, listed

_IN_HISTORY = "Revoke it. Deleting it left it in the branch's history: rewrite that, or squash."
_MOST_NAMES_TO_SEARCH = 500


def _what(finding: ScanFinding) -> Hashable:
    return finding.rule, finding.subject


# The closest likeness first, so that of two equal findings the untouched one counts as the old one.
_LIKENESSES: tuple[Callable[[ScanFinding], Hashable], ...] = (
    lambda finding: (finding.path, finding.surroundings, _what(finding)),
    lambda finding: (finding.path, _what(finding)),
    _what,  # it moved to another file, or its file was renamed
)


def introduced(before: Sequence[ScanFinding], after: Sequence[ScanFinding]) -> list[ScanFinding]:
    """The findings of `after` that none of `before` accounts for. A second copy is new."""
    for likeness in _LIKENESSES:
        before, after = _unmatched(before, after, likeness), _unmatched(after, before, likeness)
    return list(after)


def _unmatched(
    findings: Sequence[ScanFinding],
    others: Sequence[ScanFinding],
    likeness: Callable[[ScanFinding], Hashable],
) -> list[ScanFinding]:
    left = Counter(map(likeness, others))
    unmatched = []
    for finding in findings:
        left[likeness(finding)] -= 1
        if left[likeness(finding)] < 0:
            unmatched.append(finding)
    return unmatched


def plan(run: Run) -> Plan:
    planned = _scan_change(run, run.history, run.base) if run.history and run.base else Plan()
    # An answer or a text diff can show these, even if their files are untouched or excluded.
    sides = (side for change in run.prompt_changes for side in (change.base, change.head) if side)
    texts = {text for side in sides for text in side.version.texts}
    planned.secrets.update(*map(find_secrets, texts))
    known = planned.known
    if "scan" not in run.options.stages:
        planned.known = Contribution()
    elif errors := [finding for finding in known.findings if finding.severity == "error"]:
        rules = listed(dict.fromkeys(finding.rule for finding in errors))
        text = f"the scan found {counted(len(errors), 'error')} ({rules})"
        known.reasons.append(Reason(verdict="block", text=text))
    elif run.history and set(run.options.stages) == {"scan"}:
        text = "the scan found no new error, and nothing else ran"
        known.reasons.append(Reason(verdict="pass", text=text))
    return planned


def problems(catalog: Catalog) -> list[Problem]:
    """None: `registry scan` reports on the files as they stand."""
    return []


def _scan_change(run: Run, history: History, base_catalog: Catalog) -> Plan:
    commits = list(_commits(history))
    touched = {*history.changed_paths, *(path for _, paths in commits for path in paths)}
    sent_before = _files_of(change.base for change in run.prompt_changes)
    sent = _files_of(change.head for change in run.prompt_changes)
    # A template also changes when the file that it links to does.
    touched |= {path for path in sent if run.head.tree.real_path(path) in touched}
    policy = load_policy(run.policy, run.trusted.tree)
    # A prompt in code also reaches files that its prompt.toml does not name.
    changed = (change.head.prompt.config_path for change in run.prompt_changes)
    manifests = sorted({*_manifests_naming(touched, history, run.policy.roots), *changed})
    known = baseline.load(run.trusted.tree, baseline.path_of(run.policy))

    def prompts_in(tree: Tree, included: Collection[str]) -> PromptFiles:
        return PromptFiles(tree, run.policy, policy, manifests, included)

    base, head = prompts_in(base_catalog.tree, sent_before), prompts_in(run.head.tree, sent)
    touched |= {path for path in sent if not base.is_prompt(path)}
    # A file that head stops calling a prompt is still read; one that it starts to was never seen.
    were_prompts = base.select(touched)
    before = _scan(base, were_prompts)
    after = _scan(head, sorted({*were_prompts, *head.select(touched)}))

    new = baseline.without_known(_not_allowed(introduced(before, after)), known)
    at_the_ends = {finding.subject for finding in before + after if finding.is_secret}
    reported = Contribution(
        findings=[_reported(finding) for finding in new],
        excuses=[_excuse(finding) for finding in introduced(_allowed(before), _allowed(after))],
    )
    planned = Plan(
        known=reported,
        tainted_paths={f.path for f in new if f.is_secret and f.severity == "error"},
        secrets=set(at_the_ends),
    )
    in_passing: dict[str, tuple[str, ScanFinding]] = {}
    for commit, paths in commits:
        files = prompts_in(history.repository.tree(commit), sent_before | sent)
        for finding in _scan(files, files.select(paths)):
            is_gone = finding.is_secret and finding.subject not in at_the_ends
            if is_gone and (finding.allowed or finding.subject not in in_passing):
                in_passing[finding.subject] = commit, finding
    for commit, finding in in_passing.values():
        if finding.allowed:
            reported.excuses.append(_excuse(finding))
        elif finding.severity == "error" and baseline.without_known([finding], known):
            reported.findings.append(_reported_from_history(finding, commit))
    planned.secrets.update(in_passing)
    return planned


def _files_of(sides: Iterable[PromptSubject | None]) -> set[str]:
    return {path for each in sides if each for path in each.version.depends_on}


def _commits(history: History) -> Iterator[tuple[str, list[str]]]:
    """Each commit of the range with the paths that it, and none of its parents, wrote."""
    log = history.repository.run(
        "log",
        *("--reverse", "--topo-order", "-c", "--name-only", "-z", "--no-renames", "--no-relative"),
        *("--no-show-signature", "--no-color", "--format=%x00/%H"),
        f"{history.base}..{history.head or 'HEAD'}",
        "--",
    )
    for entry in log.split(b"\0/")[1:]:  # no path starts with a slash
        commit, _, paths = entry.partition(b"\0")
        yield commit.decode(), nul_separated(paths.removeprefix(b"\n"))


def _manifests_naming(paths: set[str], history: History, roots: Sequence[str]) -> list[str]:
    """The prompt.toml files that could have one of these paths as their source."""
    manifests = {path for path in paths if posixpath.basename(path) == PROMPT_FILE}
    names = {posixpath.basename(path) for path in paths if may_be_source(path, roots)}
    if names:
        # Any other character may be escaped in TOML, or mean something to git's search.
        loose = (re.sub(r"[^A-Za-z0-9_-]+", ".*", name) for name in sorted(names))
        pattern = "|".join(loose) if len(names) <= _MOST_NAMES_TO_SEARCH else "source"
        found = history.repository.files_matching(history.head, roots, pattern)
        manifests.update(path for path in found if posixpath.basename(path) == PROMPT_FILE)
    return sorted(manifests)


def _scan(files: PromptFiles, paths: Iterable[str]) -> list[ScanFinding]:
    return [finding for path in paths for finding in files.scan(path)]


def _allowed(findings: Iterable[ScanFinding]) -> list[ScanFinding]:
    return [finding for finding in findings if finding.allowed]


def _not_allowed(findings: Iterable[ScanFinding]) -> list[ScanFinding]:
    return [finding for finding in findings if not finding.allowed]


def _reported(finding: ScanFinding) -> ReportedFinding:
    return ReportedFinding.model_validate(finding.shown())


def _reported_from_history(finding: ScanFinding, commit: str) -> ReportedFinding:
    message = f"{finding.message}, added in {commit[:7]} and removed later"
    changes = {"message": message, "fix": _IN_HISTORY, "commit": commit}
    return _reported(finding).model_copy(update=changes)


def _excuse(finding: ScanFinding) -> Excuse:
    return Excuse(
        kind="allowed-finding",
        subject=finding.rule,
        reason=finding.allowed or "",
        path=finding.path,
        line=finding.line,
    )
