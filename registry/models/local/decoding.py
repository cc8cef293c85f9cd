"""What a request's parameters mean to the embedded runtime."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from registry.models.faults import Fault, Kind

DEFAULT_MAX_TOKENS = 512

_SAMPLING = ("temperature", "top_p", "top_k")
_KNOWN = {*_SAMPLING, "repetition_penalty", "max_tokens", "max_completion_tokens", "stop", "seed"}


class Decoding(NamedTuple):
    max_tokens: int
    stop: tuple[str, ...]
    repetition_penalty: float
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 1  # 0 keeps every token

    @property
    def greedy(self) -> bool:
        return self.top_k == 1


def decoding_for(params: Mapping[str, Any], published: Mapping[str, Any]) -> Decoding:
    """`published` is the model's generation_config.json, which supplies what `params` omit."""
    if unknown := sorted(set(params) - _KNOWN):
        fix = f"Remove it from params; local models take {', '.join(sorted(_KNOWN))}."
        raise Fault(Kind.FATAL, f"the parameter '{unknown[0]}' is not supported", fix)
    stated = {**{name: value for name, value in published.items() if value is not None}, **params}
    stop = params.get("stop", ())
    decoding = Decoding(
        max_tokens=params.get(
            "max_completion_tokens", params.get("max_tokens", DEFAULT_MAX_TOKENS)
        ),
        stop=tuple(filter(None, map(str, [stop] if isinstance(stop, str) else stop))),
        repetition_penalty=stated.get("repetition_penalty", 1.0),
    )
    samples = published.get("do_sample") or any(name in params for name in _SAMPLING)
    if samples and (temperature := stated.get("temperature", 1.0)):
        top_p, top_k = stated.get("top_p", 1.0), max(stated.get("top_k", 0), 0)
        decoding = decoding._replace(temperature=temperature, top_p=top_p, top_k=top_k)
    for name in ("max_tokens", "repetition_penalty", "temperature", "top_p"):
        if getattr(decoding, name) <= 0 or (name == "top_p" and decoding.top_p > 1):
            raise Fault(Kind.FATAL, f"the parameter '{name}' is out of range", "Correct it.")
    return decoding
