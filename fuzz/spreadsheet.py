"""Fuzzes CSV detection and cells. Usage: python -m fuzz.spreadsheet -max_total_time=60"""

import sys

import atheris

with atheris.instrument_imports(include=["registry"]):
    from registry.catalog.spreadsheet import read_spreadsheet
    from registry.checks.fields import check_expected
    from registry.decoding import decode
    from registry.errors import InvalidFiles

# Random bytes rarely spell these, so each high byte stands for one.
PIECES = [
    *(b"id", b"input.x", b"expected.y", b"expected.$", b"attack_target.y", b"meta.known_failure"),
    *(b"checks.max_words", b"checks.matches", b"checks.should_fallback", b"checks.tool_arguments"),
    *(b"04/05/2026", b"2026-04-15", b"1.250,5", b"1e9", b"TRUE", b'"[""a""]"', b"\xef\xbb\xbf"),
]


def check(data: bytes) -> None:
    saved = b"".join(PIECES[255 - n] if 255 - n < len(PIECES) else bytes([n]) for n in data)
    try:
        text = decode(saved, "cases.csv")
        for _, line, case in read_spreadsheet(text, "cases.csv", "cases", {"x"}):
            assert 1 < line <= text.count("\n") + 1
            for value in (1, 2.5, True, None, "2026-04-15", [], {}):
                list(check_expected({"y": value}, case.expected))
    except InvalidFiles as error:
        assert all(problem.line for problem in error.problems)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
