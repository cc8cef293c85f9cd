"""The summary page of a job in GitHub Actions."""

from collections.abc import Mapping

from registry.errors import RegistryError


def append_summary(markdown: str, variables: Mapping[str, str]) -> bool:
    """False where the job has no summary. Raises RegistryError."""
    if not (path := variables.get("GITHUB_STEP_SUMMARY")):
        return False
    try:
        with open(path, "a", encoding="utf-8") as summary:
            # A blank line ends whatever an earlier command left open.
            summary.write(f"\n{markdown}\n" if summary.tell() else f"{markdown}\n")
    except OSError as error:
        raise RegistryError(f"Cannot append to GITHUB_STEP_SUMMARY: {error.strerror}.") from error
    return True
