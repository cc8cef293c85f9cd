"""The markers that open models put around their reasoning, where a server leaves it in the text."""

import re

_TAGS = ("think", "thinking", "reasoning", "thought", "thoughts", "seed:think", "mm:think")
_FINAL_CHANNEL = r"<\|channel\|>final(?:\s?<\|constrain\|>\w{1,20})?<\|message\|>"
# Each start and its end, as patterns. A chat template may have put the start into the prompt.
_MARKERS = (
    *((f"<{tag}>", f"</{tag}>") for tag in (*_TAGS, "longcat_think")),
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"(?:<\|start\|>assistant)?<\|channel\|>analysis", _FINAL_CHANNEL),  # gpt-oss
)
# These follow the reasoning and come before the answer. What precedes them may be ordinary words.
_ANSWER_STARTS = (
    r"\[BEGIN FINAL RESPONSE\]",  # Apriel
    r"assistantfinal",  # gpt-oss, from a server that drops special tokens
)
START = re.compile("|".join(f"({start})" for start, _ in _MARKERS), re.IGNORECASE)
END = re.compile("|".join([*(end for _, end in _MARKERS), *_ANSWER_STARTS]), re.IGNORECASE)
GRANITE = re.compile(
    r"\s*Here(?: is|'s) my thought process:.*?(?:Here(?: is|'s) my response:|\Z)", re.DOTALL
)
AROUND_THE_ANSWER = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_(?:RESPONSE|TEXT)|return|end)\|>"
    r"|\[END FINAL RESPONSE\]"
)
_ENDS = [re.compile(end, re.IGNORECASE) for _, end in _MARKERS]


def end_of(start: re.Match[str]) -> re.Match[str] | None:
    """The marker that closes a match of START."""
    return _ENDS[(start.lastindex or 1) - 1].search(start.string, start.end())
