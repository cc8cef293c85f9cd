"""The CI workflow that `registry init` writes, for GitHub, GitLab, Gitea or Forgejo."""

import json
import re
from contextlib import suppress
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from registry import installation
from registry.errors import RegistryError
from registry.models.providers import LOCAL, key_variables, provider_of
from registry.settings import ModelSettings, load_settings
from registry.tree.folder import FolderTree
from registry.tree.location import SETTINGS_FILE
from registry.tree.plumbing import git
from registry.tree.repository import Repository

# This is not a valid account name, so a workflow that still has it cannot run a stranger's code.
PLACEHOLDER = "__OWNER__/__REPOSITORY__@__COMMIT__"
_REPLACE_IT = "Replace the placeholder with the repository that you installed registry from."
_SOURCE = re.compile(
    r"git\+(?:https|ssh)://(?:[^/@]+@)?(?P<host>[\w.-]+(?::\d+)?)/"
    r"(?P<repo>[\w./-]+?)(?:\.git)?/?@(?P<commit>[0-9a-f]{40,64})"
)


def starter_workflow(root: Path, config: str) -> dict[str, str]:
    """Return the CI workflow as {path: content}. `config` is relative to the repository `root`."""
    stem = config.removesuffix(SETTINGS_FILE).removesuffix(".toml")
    name = "-".join(["registry", *re.findall(r"\w+", stem, re.ASCII)])
    models = _models(root, config)
    extras = "ci,local" if any(provider_of(model) == LOCAL for model in models) else "ci"
    if _uses_gitlab(root):
        return {f".gitlab/{name}.gitlab-ci.yml": _gitlab(name, config, extras)}
    own = next((f for f in (".forgejo", ".gitea") if (root / f / "workflows").is_dir()), None)
    step = _step(config, extras, models, full_url=own is not None)
    workflow = _template("github.yml").replace("__NAME__", name)
    workflow = workflow.replace("__BRANCH__", json.dumps(_default_branch(root))) + step
    return {f"{own or '.github'}/workflows/{name}.yml": workflow}


def _default_branch(root: Path) -> str:
    with suppress(RegistryError):
        return Repository(root).default_branch().removeprefix("origin/")
    return "main"


def _step(config: str, extras: str, models: list[ModelSettings], *, full_url: bool) -> str:
    source = _SOURCE.fullmatch(installation.source() or "")
    if source and full_url:
        lines = [f"- uses: https://{source['host']}/{source['repo']}@{source['commit']}"]
    elif source and source["host"] == "github.com":
        lines = [f"- uses: {source['repo']}@{source['commit']}"]
    else:
        lines = [f"# {_REPLACE_IT}", f"- uses: {PLACEHOLDER}"]
    inputs = {"config": config} if config != SETTINGS_FILE else {}
    inputs |= {"warm-cache": "true"}
    inputs |= {"extras": extras} if extras != "ci" else {}
    lines += ["  with:", *(f"    {key}: {_quoted(value)}" for key, value in inputs.items())]
    keys = [name for model in models for name in key_variables(model)[:1]]
    if keys := sorted(set(keys if models else ["OPENAI_API_KEY"])):
        lines += ["  env:", *(f"    {key}: ${{{{ secrets.{key} }}}}" for key in keys)]
    return "".join(f"      {line}\n" for line in lines)


def _gitlab(name: str, config: str, extras: str) -> str:
    # Rebuild the URL from its parts, because the one that pip recorded may include a user name.
    source = _SOURCE.fullmatch(installation.source() or "")
    place = f"{source['host']}/{source['repo']}@{source['commit']}" if source else None
    url = f"git+https://{place or f'__HOST__/{PLACEHOLDER}'}"
    requirement = json.dumps(f"{installation.DISTRIBUTION}[{extras}] @ {url}")
    return (
        _template("gitlab.yml")
        .replace("__NAME__", name)
        .replace("__REQUIREMENT__", requirement if source else f"{requirement}  # {_REPLACE_IT}")
        .replace("__CONFIG__", json.dumps(config.replace("$", "$$"), ensure_ascii=False))
    )


def _models(root: Path, config: str) -> list[ModelSettings]:
    try:
        return list(load_settings(FolderTree(root), config).models.values())
    except RegistryError:  # `validate` reports it, and the workflow is still worth having
        return []


def _uses_gitlab(root: Path) -> bool:
    if (root / ".gitlab-ci.yml").exists():
        return not (root / ".github" / "workflows").is_dir()
    try:
        origin = git(root, "remote", "get-url", "origin").decode(errors="replace").strip()
    except RegistryError:
        return False
    return "gitlab" in urlsplit(origin if "://" in origin else f"//{origin}").netloc.split(":")[0]


def _quoted(value: str) -> str:
    return json.dumps(value.replace("${{", "${{ '${{' }}"), ensure_ascii=False)


def _template(name: str) -> str:
    return (resources.files("registry.authoring") / "ci" / name).read_text(encoding="utf-8")
