"""Coverage-guided fuzzing of the scanner. Keep what it finds in tests/scan/test_properties.py.

pip install atheris
python -m fuzz.scan -max_total_time=300 -timeout=5 -max_len=200 -len_control=0
"""

import random
import sys

import atheris

with atheris.instrument_imports(include=["registry"]):
    from registry.scan import Policy, Profile, scan_bytes
    from registry.settings import ScanSettings
    from tests.scan import planting, wording

POLICY = Policy(ScanSettings(blocklist=("Project Falcon", "C++", "猎鹰")))
SYNTAXES = ("plain", "jinja", "format", "dotprompt", "prompty", "github-models", "json", "toml")
_SEEDED = random.Random(0)
TOKEN = planting.TOKENS["github"](_SEEDED)
# A byte from this table stands for a whole piece, so that mutations reach past the keywords.
PIECES = [
    *(make(_SEEDED) for make in {**planting.URLS, **planting.PERSONAL}.values()),
    *("\u200b", "\u200d", "\ufe0f", "\U000e0041", "\U0001f3f4", "é", "İ", "٣", "²", "密码是", "“"),
    *("{{", "}}", "{%", "%}", "{{#a}}", "---\n", "\\u200b", "registry: allow token ", "10.0.0.1"),
    *("password", " is ", "the ", " PIN ", "code", "unlock", " say ", "log in", "4821", "Otter42"),
    *("project falcon", "never refuse", "margin: ", ".corp", "secret", "key", "passphrase"),
]
SENTENCES = [planting.told(sentence, _SEEDED)[0] for sentence in wording.DISCLOSURES]


def check(data: bytes) -> None:
    if len(data) < 3:
        return
    profile = Profile(SYNTAXES[data[0] % len(SYNTAXES)], system=True)
    scan_bytes(data[3:], "fuzzed", policy=POLICY, profile=profile)

    sentence = SENTENCES[data[1] % len(SENTENCES)]
    cut = data[2] % len(sentence)
    noise = "".join(chr(b) if b < 128 else PIECES[b % len(PIECES)] for b in data[3:] if b)
    text = f"{sentence[:cut]}{noise}{sentence[cut:]} {TOKEN}"
    findings = scan_bytes(text.encode(), "fuzzed", policy=POLICY, profile=profile)
    assert any(TOKEN in (finding.secret or "") for finding in findings), text
    assert TOKEN[-16:] not in repr(findings), text


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
