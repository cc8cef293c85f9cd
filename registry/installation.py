"""Finds where this package was installed from, so that install hints use the same source."""

import json
from importlib import metadata

DISTRIBUTION = "git-prompt-registry"


def source() -> str | None:
    """The URL that pip installed from (PEP 610), or None for a release from an index."""
    try:
        record = metadata.distribution(DISTRIBUTION).read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    if not record:
        return None
    origin = json.loads(record)
    if vcs := origin.get("vcs_info"):
        # pip 23 rejects a git URL without a host when the requirement names an extra.
        url = origin["url"].replace("file:///", "file://localhost/")
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return str(origin["url"])


def install_command(extra: str) -> str:
    requirement = f"{DISTRIBUTION}[{extra}]"
    if url := source():
        requirement += f" @ {url}"
    return f'pip install "{requirement}"'
