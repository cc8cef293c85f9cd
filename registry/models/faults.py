"""Why one attempt got no answer, in terms that are the same for every provider.

Providers use one status for different things, so the words of the error decide.
tests/models/documented_errors.toml and test_other_servers.py hold the replies behind the patterns.
"""

import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from registry.models.providers import key_variables
from registry.redaction import Redactor
from registry.retries import is_temporary, retry_after
from registry.settings import ModelSettings
from registry.wording import shortened

_QUOTED_CHARACTERS = 300
_FILTER = (
    r"content_filter|content_policy_violation|ResponsibleAIPolicyViolation|invalid_prompt"
    r"|cyber_policy|blocked by content filtering|(prompt|input) was flagged|flagged_input"
    r"|Content Exists Risk|data_?inspection_?failed"
)
_TOO_LONG = r"context[ _](length|window|size|limit)|too (long|large)|too many (input )?tokens"
_KEY = r"api.?key.(not valid|invalid|expired)|(invalid|incorrect).api.?key"
_DENIED = r"key|token|credential|authenticat|authori[sz]|permission|have access|access ?denied"
_NO_CREDIT = (
    r"insufficient_quota|credit.balance|billing_hard_limit|API usage limits"
    r"|(spend|usage)_limit_(exceeded|reached)|(budget|key) limit exceeded"
    r"|budget_exceeded|Budget has been exceeded"
)
_DAILY = r"per.?day"
_WAIT = r"(?:retryDelay\W+|(?:retry|try again) (?:in|after) )(\d{1,9}(?:\.\d+)?) ?(ms\b|s)"
_NO_MODEL = r"model_not_found|(invalid|unknown|no such) model|model identifier is invalid"
_NO_REASONING = (
    r"reasoning_content\b.{0,60}(passed back|missing)|missing.{0,20}(reasoning_content|thought_sig)"
    r"|must start with a thinking block"
)
# What a server may call a parameter, once litellm has translated the request.
_TOKEN_LIMIT = r"max_?(completion_|output_?)?tokens"
_SPELLINGS = {
    "max_tokens": _TOKEN_LIMIT,
    "max_completion_tokens": _TOKEN_LIMIT,
    "reasoning_effort": r"reasoning[._]effort|budget_tokens|thinking_?(budget|level)",
    "response_format": r"response_?(format|schema|mime_?type)|(text|output_config)\.format",
    "stop": r"stop_?sequences",
    "top_k": "topK",
    "top_p": "topP",
}


class Kind(Enum):
    FATAL = auto()  # every later call would end the same way
    REFUSED = auto()  # this request would fail again, but others may succeed
    FILTERED = auto()  # the provider's content filter, which is an outcome and not an error
    TRANSIENT = auto()
    STALLED = auto()
    THROTTLED = auto()
    UNREACHABLE = auto()
    ADAPTED = auto()  # the server wants the request in another form, which the next attempt has
    NO_REASONING = auto()  # an earlier turn went back without the reasoning that came with it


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
    table, params = f"[models.{settings.key}]", list(params)
    stated = retry_after(headers)
    wait = _wait_in(said) if stated is None and status == 429 else stated

    def fault(kind: Kind, cause: str, fix: str = "") -> Fault:
        final = kind is Kind.FATAL
        return Fault(kind, f"{cause} (HTTP {status})", fix, said, None if final else wait)

    def says(pattern: str) -> bool:
        return re.search(pattern, said, re.IGNORECASE) is not None

    if quota := _quota(status, said, comes_back=stated is not None):
        return fault(*quota)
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
    if says(_NO_REASONING):
        fix = "A case's history cannot hold that; use follow_ups and tool_results."
        return fault(Kind.NO_REASONING, "an earlier turn lacks the model's reasoning", fix)
    # "max_tokens is too large" is about the parameter, and holds for every request.
    if status == 413 or (says(_TOO_LONG) and not says(rf"{_TOKEN_LIMIT}\W+is too large: ")):
        fix = f"Shorten the prompt or the case{_lower_limit(params)}."
        return fault(Kind.REFUSED, "the request is too long for the model", fix)
    return rejected_parameter(said, params) or fault(
        Kind.REFUSED, "the request was refused", _key_fix(settings) if status == 403 else ""
    )


def _quota(status: int, said: str, *, comes_back: bool) -> tuple[Kind, str, str] | None:
    """`comes_back` says that the reply has a Retry-After header."""
    no_credit = status in (400, 403, 429) and re.search(_NO_CREDIT, said, re.IGNORECASE)
    # OpenRouter's 402 with a wait means that calls in flight have reserved the whole balance.
    if no_credit or (status == 402 and not comes_back):
        return Kind.FATAL, "the account's quota is used up", "Add credit, or raise its limit."
    # OpenAI also answers 429 to one request that exceeds the per-minute limit. Waiting won't help.
    if status not in (402, 429) or "request too large" in said.lower():
        return None
    # Gemini's body asks for a wait of under a minute even when the day's quota is spent.
    if re.search(_DAILY, said, re.IGNORECASE) and not comes_back:
        fix = "Raise the quota, or run again when it resets; cached answers are kept."
        return Kind.FATAL, "the daily quota is used up", fix
    fix = "Raise the account's quota, or raise the model's retries to wait longer."
    return Kind.THROTTLED, "the rate limit or quota is exceeded", fix


def _wait_in(said: str) -> float | None:
    waits = re.findall(_WAIT, said, re.IGNORECASE)
    return max((float(n) / (1000 if unit == "ms" else 1) for n, unit in waits), default=None)


def _lower_limit(params: Iterable[str]) -> str:
    limit = next((name for name in params if re.fullmatch(_TOKEN_LIMIT, name)), None)
    return f", or lower {limit}" if limit else ""


def rejected_parameter(said: str, params: Iterable[str]) -> Fault | None:
    """Names the parameter as the user wrote it, whatever the server calls it."""

    def start_of(pattern: str) -> int | None:
        found = re.search(rf"\b({pattern})\b", said, re.IGNORECASE)
        return found.start() if found else None

    params = list(params)
    places = {name: start_of(re.escape(name)) for name in params}
    if all(place is None for place in places.values()):
        places = {name: start_of(_SPELLINGS[name]) for name in params if name in _SPELLINGS}
    named = [name for _, name in sorted((at, n) for n, at in places.items() if at is not None)]
    if not named:
        return None
    fix = "Remove or change it in params, in registry.toml or the prompt's prompt.toml."
    if named[0] == "max_tokens" and re.search(r"max_completion_tokens|not supported", said):
        named = ["max_tokens"]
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
