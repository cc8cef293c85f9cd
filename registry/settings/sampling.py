"""The request parameters that a prompt or a model may set.

A pull request controls these, so the list holds nothing that can redirect a request, name a
credential or supply a canned answer.
"""

from collections.abc import Iterator, Mapping

from registry.errors import suggest

_NUMBER = (int, float)
SAMPLING_PARAMETERS: dict[str, tuple[type, ...]] = {
    "frequency_penalty": _NUMBER,
    "logit_bias": (dict,),
    "max_completion_tokens": (int,),
    "max_tokens": (int,),
    "min_p": _NUMBER,
    "parallel_tool_calls": (bool,),
    "presence_penalty": _NUMBER,
    "reasoning_effort": (str,),
    "repetition_penalty": _NUMBER,
    "response_format": (dict,),
    "seed": (int,),
    "stop": (str, list),
    "temperature": _NUMBER,
    "thinking": (dict,),
    "tool_choice": (str, dict),
    "top_k": (int,),
    "top_p": _NUMBER,
    "verbosity": (str,),
}
_KINDS = {
    int: "a whole number",
    float: "a decimal",
    str: "text",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


def parameter_faults(params: Mapping[str, object]) -> Iterator[tuple[str, str, str]]:
    """The name, cause and fix of each parameter that cannot be sent."""
    for name, value in params.items():
        kinds = SAMPLING_PARAMETERS.get(name)
        if kinds is None:
            yield name, f"'{name}' is not a sampling parameter", suggest(name, SAMPLING_PARAMETERS)
        elif type(value) not in kinds or str(value) in ("nan", "inf", "-inf"):
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            yield name, f"'{name}' cannot be {value!r}", f"Write {wanted}."
