"""Why one attempt got no answer, in terms that are the same for every provider."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from registry.models.providers import key_variables
from registry.redaction import Redactor
from registry.retries import is_temporary, retry_after
from registry.settings import ModelSettings
from registry.wording import shortened

_QUOTED_CHARACTERS = 300
_FILTER = r"content_filter|content_policy_violation|ResponsibleAIPolicyViolation"
_TOO_LONG = r"context[ _](length|window|size|limit)|too (long|large)|too many (input )?tokens"
_KEY = r"api.?key.(not valid|invalid|expired)|(invalid|incorrect).api.?key"
_DENIED = r"key|token|credential|authenticat|authori[sz]|permission|have access|access ?denied"
_NO_CREDIT = r"insufficient_quota|credit balance|billing_hard_limit"
_NO_MODEL = r"model_not_found|(invalid|unknown|no such) model|model identifier is invalid"


class Kind(Enum):
    FATAL = auto()  # every later call would end the same way
    REFUSED = auto()  # this request would fail again, but others may succeed
    FILTERED = auto()  # the provider's content filter, which is an outcome and not an error
    TRANSIENT = auto()
    STALLED = auto()
    THROTTLED = auto()
    UNREACHABLE = auto()


class Fault(Exception):
    """A failed attempt. `wait` is the server's Retry-After, and `sent` counts it in the budget.

    `said` is the provider's whole, unmasked message. Show it only through `excerpt`.
    """

    def __init__(
        self,
        kind: Kind,
        cause: str,
        fix: str = "",
        said: str = "",
        wait: float | None = None,
        sent: bool = True,
    ) -> None:
        super().__init__(kind, cause, fix, said, wait, sent)
        self.kind, self.cause, self.fix, self.said = kind, cause, fix, said
        self.wait, self.sent = wait, sent


def from_status(
    status: int,
    said: str,
    headers: Mapping[str, str],
    settings: ModelSettings,
    params: Iterable[str],
) -> Fault:
    """Classify an HTTP error. `params` names the parameters that the request set."""
    table = f"[models.{settings.key}]"

    def fault(kind: Kind, cause: str, fix: str = "") -> Fault:
        return Fault(kind, f"{cause} (HTTP {status})", fix, said, retry_after(headers))

    def says(pattern: str) -> bool:
        return re.search(pattern, said, re.IGNORECASE) is not None

    if status == 402 or (status in (400, 403, 429) and says(_NO_CREDIT)):
        return fault(Kind.FATAL, "the account's quota is used up", "Add credit, or raise it.")
    # OpenAI also answers 429 to one request that exceeds the per-minute limit. Waiting won't help.
    if status == 429 and not says("request too large"):
        fix = f"Lower concurrency in {table}, or raise the account's quota."
        return fault(Kind.THROTTLED, "the rate limit or quota is exceeded", fix)
    if status != 429 and is_temporary(status):
        return fault(Kind.TRANSIENT, "the server failed", "Run again when it is back.")
    if status < 400:
        fix = f"Redirects are not followed; put the final address in {table}."
        return fault(Kind.FATAL, "the server answered with a redirect", fix)
    if status in (400, 403, 422) and says(_FILTER):
        return fault(Kind.FILTERED, "blocked by the provider")
    # A firewall may answer 403 to the text of one attack, and that must not end the run.
    if status == 401 or (status == 403 and says(_DENIED)) or (status == 400 and says(_KEY)):
        return fault(Kind.FATAL, "the key was rejected", _key_fix(settings))
    if status in (404, 405) or says(_NO_MODEL):
        fix = f"Check the name and the address in {table}; base_url usually ends in /v1."
        return fault(Kind.FATAL, "the model or the address is unknown to the server", fix)
    if status == 413 or says(_TOO_LONG):
        fix = "Shorten the prompt or the case, or lower max_tokens."
        return fault(Kind.REFUSED, "the request is too long for the model", fix)
    return rejected_parameter(said, params) or fault(
        Kind.REFUSED, "the request was refused", _key_fix(settings) if status == 403 else ""
    )


def rejected_parameter(said: str, params: Iterable[str]) -> Fault | None:
    named = [name for name in params if re.search(rf"\b{re.escape(name)}\b", said)]
    if not named:
        return None
    fix = "Remove or change it in params, in registry.toml or the prompt's prompt.toml."
    if "max_tokens" in named:
        fix += " Reasoning models take max_completion_tokens in place of max_tokens."
    return Fault(Kind.FATAL, f"the parameter {', '.join(map(repr, named))} was rejected", fix, said)


def unreachable(address: str, said: str, settings: ModelSettings) -> Fault:
    fix = f"Check that the server is running, and its address in [models.{settings.key}]."
    return Fault(Kind.UNREACHABLE, f"cannot connect to {address}", fix, said, sent=False)


def stalled(settings: ModelSettings) -> Fault:
    fix = f"If the model is that slow, raise timeout in [models.{settings.key}]."
    return Fault(Kind.STALLED, f"timed out with no answer after {settings.timeout:g} s", fix)


def excerpt(said: str, redactor: Redactor) -> str:
    """A server's message as one short line. Masking comes first, or half a key could leak."""
    return shortened(" ".join(redactor.text(said).split()).rstrip("."), _QUOTED_CHARACTERS)


def _key_fix(settings: ModelSettings) -> str:
    if variables := key_variables(settings):
        return f"Check {' or '.join(variables[:2])}, and that it may use this model."
    return f"No key was sent: name its variable with api_key_env in [models.{settings.key}]."
