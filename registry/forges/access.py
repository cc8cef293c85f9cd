"""Whether the forge accepts the token, found out without writing anything."""

from typing import Literal

from registry.errors import RegistryError
from registry.forges.environment import Flags, Variables, destination, detect
from registry.forges.forge import ForgeError, PullRequest


def check_access(
    flags: Flags, variables: Variables
) -> tuple[Literal["ok", "warning", "problem", "skipped"], str]:
    if not (detect(variables) or any(flags)):
        return "skipped", "This is not a CI job. To check a token here, pass --forge and --repo."
    try:
        to = destination(flags, variables, needs_pull_request=False)
    except RegistryError as error:
        return "problem", str(error)
    forge = to.forge
    variable = next(filter(variables.get, forge.token_variables), forge.token_variables[0])
    if to.token is None:
        return "problem", f"{variable} is not set, so nothing can be posted. {forge.permission}."
    pull = PullRequest(to, to.token)
    read = to.repo if to.number is None else f"the comments of {to.repo}#{to.number}"
    try:
        if to.number is None:
            pull.read_repository()
        else:
            next(pull.comments(), None)
    except ForgeError as error:
        fix = "" if error.temporary else f" Check {variable}. {forge.permission}."
        return "problem", f"Cannot read {read}. {error}{fix}"
    unknown = "Only posting shows that it may also comment."
    return "ok", f"{variable} can read {read}. {unknown} {forge.permission}."
