"""Fuzzes JSON extraction. Usage: python -m fuzz.extraction -max_total_time=60"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["registry"]):
    from registry.checks.extraction import NoJson, extract_json, without_reasoning

# Random bytes rarely spell these, so each low byte stands for one.
PIECES = [
    "{",
    "}",
    "[",
    "]",
    '"',
    ":",
    ",",
    "\n",
    "```",
    "json",
    "<think>",
    "</think>",
    '"a"',
    "\\",
]


def check(data: bytes) -> None:
    text = "".join(PIECES[byte] if byte < len(PIECES) else chr(byte) for byte in data)
    assert text.endswith(without_reasoning(text))
    try:
        value = extract_json(text)
    except NoJson:
        return
    again = json.dumps(value, allow_nan=False)
    assert extract_json(again) == value


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
