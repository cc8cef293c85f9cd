"""Reading a chat completion in OpenAI's shape, which litellm also returns."""

import json
from typing import Any, Literal

from registry import limits
from registry.checks.answer import ToolCall
from registry.models.faults import Fault, Kind
from registry.models.types import Reply
from registry.tomlfile import too_deep

_ENDINGS: dict[str, Literal["complete", "cut_off", "filtered"]] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "content_filter": "filtered",
}

_ARGUMENT_LEVELS = limits.NESTING - 1


def read_completion(body: Any) -> Reply:
    """Raises ValueError for anything else: a garbled body is no answer, not an empty one."""
    try:
        choice = body["choices"][0]
        reason = choice.get("finish_reason")
        if reason == "error":
            raise ValueError("the generation failed")
        ending = _ENDINGS.get(reason, "complete")
        message = (choice.get("message") or {}) if ending == "filtered" else choice["message"]
        usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
        return Reply(
            text=_text(message.get("content")) or _text(message.get("refusal")),
            tool_calls=tuple(map(_tool_call, message.get("tool_calls") or ())),
            ending=ending,
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


def malformed(said: str) -> Fault:
    fix = "Check that the address is that of the model's API."
    return Fault(Kind.TRANSIENT, "the reply is not a chat completion", fix, said)


def oversized() -> Fault:
    cause = f"the reply is over the limit of {limits.REPLY_BYTES // limits.MIB} MiB"
    return Fault(Kind.REFUSED, cause, "Set max_tokens in params.")


def _text(content: Any) -> str:
    if content is None:
        return ""
    if isinstance(content, list):  # parts; those of other types hold the model's reasoning
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if not isinstance(content, str):
        raise TypeError(content)
    # JSON can spell half of a surrogate pair, which nothing downstream could encode.
    return content if content.isascii() else content.encode(errors="replace").decode()


def _tool_call(call: Any) -> ToolCall:
    function = call["function"]
    arguments = function.get("arguments")
    if isinstance(arguments, str):
        try:
            parsed = json.loads(arguments or "{}")
            arguments = arguments if too_deep(parsed, _ARGUMENT_LEVELS) else parsed
        except (ValueError, RecursionError):
            pass  # the model's mistake, for the checks to find
    elif too_deep(arguments, _ARGUMENT_LEVELS):
        raise TypeError("arguments")
    return ToolCall(_text(function["name"]), arguments, str(call.get("id") or ""))


def _count(tokens: Any) -> int | None:
    return tokens if type(tokens) is int and 0 <= tokens < 2**40 else None
