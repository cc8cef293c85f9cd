"""From "BASE..HEAD", or from nothing, to the commits that are compared."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from registry.errors import RegistryError
from registry.tree.repository import Repository

WORK_TREE = "work tree"
_BASE_VARIABLES = (
    "GITHUB_BASE_REF",  # also Gitea and Forgejo
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "CHANGE_TARGET",
)
_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL")


class Revisions(NamedTuple):
    base_ref: str
    head_ref: str
    tip: str  # of BASE, which supplies the policy
    merge_base: str
    head: str | None  # None: the work tree


def in_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)


def resolve(repository: Repository, written: str | None) -> Revisions:
    # pre-commit names what is pushed, which need not be what is checked out.
    pushed = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
    if written is None:
        base, head = _default_base(repository), pushed or ("HEAD" if in_ci() else None)
        if pushed and repository.commit(base) == repository.commit(pushed):  # main itself
            base = os.environ.get("PRE_COMMIT_FROM_REF") or base
    elif match := re.fullmatch(r"(.*?)\.{2,3}(.*)", written):
        base, head = match[1] or "HEAD", match[2] or "HEAD"
    else:
        base, head = written, pushed or None
    return Revisions(
        base,
        head or WORK_TREE,
        tip=repository.commit(base),
        merge_base=repository.merge_base(base, head or "HEAD"),
        head=head and repository.commit(head),
    )


def _default_base(repository: Repository) -> str:
    if os.environ.get("GITHUB_EVENT_NAME") == "merge_group":
        try:
            event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
            return str(event["merge_group"]["base_sha"])
        except (KeyError, OSError, ValueError) as error:
            raise RegistryError(
                "Cannot read the merge queue's base from GITHUB_EVENT_PATH. "
                "Name it: registry diff BASE..HEAD"
            ) from error
    for name in _BASE_VARIABLES:
        if branch := os.environ.get(name, "").removeprefix("refs/heads/"):
            # A runner's local branch of that name can be stale, or be the fork's own.
            remote = f"origin/{branch}"
            return remote if repository.find(remote) or not repository.find(branch) else branch
    return repository.default_branch()
