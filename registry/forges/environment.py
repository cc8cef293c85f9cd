"""Where to post, from flags and the CI's variables. Nothing here comes from the report."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from registry.errors import RegistryError
from registry.forges.forge import FORGES, GITEA, GITHUB, GITLAB, Destination, Forge

Variables = Mapping[str, str]

_PUBLIC = {
    "github": ("https://api.github.com", "https://github.com"),
    "gitlab": ("https://gitlab.com/api/v4", "https://gitlab.com"),
}
_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%/-]*)?", re.ASCII)
_NAME = r"(?!\.+(?:/|$))[\w.-]+"


class Flags(NamedTuple):
    forge: str | None = None
    api_url: str | None = None
    repo: str | None = None
    number: int | None = None


class _Job(NamedTuple):
    """What the CI's variables say about this job. An empty string means not stated."""

    api_url: str = ""
    web_url: str = ""
    repo: str = ""
    number: str = ""
    run_url: str = ""
    project_id: str = ""


def destination(
    flags: Flags, variables: Variables, *, needs_pull_request: bool = True
) -> Destination:
    running_on = detect(variables)
    forge = FORGES[flags.forge] if flags.forge else running_on or _guess(flags, variables)
    # One forge's variables, and its token, must not steer a request to another.
    job = _job(forge, variables) if running_on in (None, forge) else _Job()
    api_url = _api_url(forge, flags.api_url or job.api_url, job.web_url)
    repo = flags.repo or job.repo
    shape = rf"{_NAME}(/{_NAME})*" if forge is GITLAB else f"{_NAME}/{_NAME}"
    if not re.fullmatch(shape, repo):
        said = f"'{repo}' is not a repository's name" if repo else "The repository is not known"
        raise RegistryError(f"{said}. Pass --repo OWNER/NAME.")
    number = flags.number or (int(job.number) if job.number.isdecimal() else None)
    if number is None and running_on is None and needs_pull_request:
        raise RegistryError("The pull request is not known. Pass --pr NUMBER.")
    web_url = job.web_url.rstrip("/") if not flags.api_url else ""
    web_url = web_url or _web_url(forge, api_url)
    return Destination(
        forge=forge,
        api_url=api_url,
        repo=repo,
        project=flags.repo or job.project_id or repo,
        number=number,
        token=_token(forge, variables, running_on),
        web_url=web_url if _URL.fullmatch(web_url) and "/" in repo else None,
        run_url=job.run_url if _URL.fullmatch(job.run_url) else None,
    )


def detect(variables: Variables) -> Forge | None:
    """The forge whose CI this is. Gitea's and Forgejo's runners set GitHub's variables too."""
    if variables.get("GITEA_ACTIONS") or variables.get("FORGEJO_ACTIONS"):
        return GITEA
    if variables.get("GITLAB_CI") or variables.get("CI_API_V4_URL"):
        return GITLAB
    if variables.get("GITHUB_ACTIONS") or variables.get("GITHUB_API_URL"):
        gitea = variables.get("GITHUB_API_URL", "").rstrip("/").endswith(GITEA.api_suffix)
        return GITEA if gitea else GITHUB
    return None


def pushed_commit(commit: str | None, variables: Variables) -> str | None:
    """The pull request's own commit, where the CI evaluated its trial merge instead."""
    if commit and commit == variables.get("GITHUB_SHA"):
        return _from_event(variables, "pull_request", "head", "sha") or commit
    if commit and commit == variables.get("CI_COMMIT_SHA"):
        return variables.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or commit
    return commit


def _guess(flags: Flags, variables: Variables) -> Forge:
    url = (flags.api_url or "").rstrip("/")
    forges = (GITHUB, GITEA, GITLAB)
    by_url = [forge for forge in forges if url.endswith(forge.api_suffix)]
    by_token = [forge for forge in forges if any(map(variables.get, forge.token_variables))]
    if len(found := by_url or by_token) != 1:
        raise RegistryError(
            "This is not a CI job of GitHub, Gitea or GitLab. Say where to post, as in: "
            "registry comment run.json --forge github --repo OWNER/NAME --pr NUMBER"
        )
    return found[0]


def _job(forge: Forge, variables: Variables) -> _Job:
    def get(*names: str) -> str:
        return next(filter(None, map(variables.get, names)), "")

    if forge is GITLAB:
        # A fork's pipeline runs in the fork, and its merge request lives in the parent.
        project_id = get("CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID")
        path = get("CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH") or project_id
        # A branch pipeline lists its merge requests as "group/project!12,group/project!15".
        listed = re.search(rf"(?:^|,){re.escape(path)}!(\d+)", get("CI_OPEN_MERGE_REQUESTS"))
        number, run = (
            get("CI_MERGE_REQUEST_IID") or (listed[1] if listed else ""),
            get("CI_JOB_URL"),
        )
        return _Job(get("CI_API_V4_URL"), get("CI_SERVER_URL"), path, number, run, project_id)
    server, repo = get("GITHUB_SERVER_URL"), get("GITHUB_REPOSITORY")
    in_ref = re.match(r"refs/pull/(\d+)/", get("GITHUB_REF"))
    number = _from_event(variables, "pull_request", "number") or _from_event(variables, "number")
    run = get("GITHUB_RUN_ID" if forge is GITHUB else "GITHUB_RUN_NUMBER")
    run_url = f"{server}/{repo}/actions/runs/{run}" if run else ""
    return _Job(
        get("GITHUB_API_URL"), server, repo, number or (in_ref[1] if in_ref else ""), run_url
    )


def _from_event(variables: Variables, *keys: str) -> str:
    try:
        value: Any = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
        for key in keys:
            value = value[key]
    except (KeyError, TypeError, OSError, ValueError):
        return ""
    return str(value or "")


def _api_url(forge: Forge, stated: str, web_url: str) -> str:
    public_api, public_web = _PUBLIC.get(forge.name, ("", ""))
    own_server = web_url.rstrip("/") not in ("", public_web)
    url = stated or (web_url.rstrip("/") + forge.api_suffix if own_server else public_api)
    url = url.rstrip("/")
    if not _URL.fullmatch(url):
        example = f"https://HOST{forge.api_suffix}"
        raise RegistryError(f"The API's URL is missing or unusable. Pass --api-url {example}.")
    return url


def _web_url(forge: Forge, api_url: str) -> str:
    public_api, public_web = _PUBLIC.get(forge.name, ("", ""))
    if api_url == public_api:
        return public_web
    return api_url.removesuffix(forge.api_suffix) if api_url.endswith(forge.api_suffix) else ""


def _token(forge: Forge, variables: Variables, running_on: Forge | None) -> str | None:
    names = forge.token_variables + (("GITHUB_TOKEN",) if running_on is forge is GITEA else ())
    for name in names:
        if token := variables.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise RegistryError(
                    f"{name} holds spaces or other text. Set it to the token alone."
                )
            return token
    return None
