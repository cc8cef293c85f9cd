"""Finds private keys, and API keys and tokens that have a known vendor format."""

import re
from collections.abc import Iterator

from registry.scan.detectors import values
from registry.scan.document import Document
from registry.scan.findings import Hit

_AN, _URL, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[0-9a-f]"

# Keyed by a prefix to search for. Each entry has the token's name and its pattern.
_SHAPES: dict[str, tuple[tuple[str, str], ...]] = {
    "sk-": (
        ("OpenAI API key", rf"sk-(?:proj|svcacct|admin|None)-({_URL}{{40,}}+)"),
        ("Anthropic API key", rf"sk-ant-[a-z]{{3,5}}\d\d-({_URL}{{40,}}+)"),
        ("OpenRouter API key", rf"sk-or-v1-({_HEX}{{64,}}+)"),
        ("Langfuse secret key", rf"sk-lf-({_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}})"),
        ("OpenAI API key", rf"sk-({_AN}{{48,}}+)"),
        ("API key", rf"sk-({_HEX}{{32}})\b"),
    ),
    "k_": (
        ("Stripe secret key", rf"[sr]k_live_({_AN}{{24,}}+)"),
        ("Groq API key", rf"gsk_({_AN}{{48,}}+)"),
    ),
    "AIza": (("Google API key", rf"AIza({_URL}{{35,}}+)"),),
    "GOCSPX-": (("Google OAuth client secret", rf"GOCSPX-({_URL}{{28,}}+)"),),
    "hf_": (("Hugging Face token", rf"hf_({_AN}{{34,}}+)"),),
    "r8_": (("Replicate token", rf"r8_({_URL}{{37,}}+)"),),
    "pplx-": (("Perplexity API key", rf"pplx-({_AN}{{48,}}+)"),),
    "xai-": (("xAI API key", rf"xai-({_AN}{{80,}}+)"),),
    "lsv2_": (("LangSmith API key", rf"lsv2_(?:pt|sk)_({_HEX}{{32}}_{_HEX}{{10}})"),),
    "AKIA": (("AWS access key id", r"AKIA([A-Z0-9]{16})(?![A-Za-z0-9])"),),
    "ASIA": (("AWS access key id", r"ASIA([A-Z2-7]{16})(?![A-Za-z0-9])"),),
    **{f"gh{kind}_": (("GitHub token", rf"gh[pousr]_({_AN}{{36,}}+)"),) for kind in "pousr"},
    "github_pat_": (("GitHub token", r"github_pat_([A-Za-z0-9_]{82,}+)"),),
    "glpat-": (("GitLab token", rf"glpat-({_URL}{{20,}}+)(?:\.\w\w\.\w{{9}})?"),),
    "xox": (("Slack token", rf"xox[abeprs]-(?:\d{{1,20}}-){{1,5}}({_AN}{{10,}}+)"),),
    "xapp-": (("Slack token", rf"xapp-\d-\w{{8,16}}-\d{{6,20}}-({_AN}{{32,}}+)"),),
    "whsec_": (("Webhook signing secret", r"whsec_([A-Za-z0-9+/]{32,}+)"),),
    "SG.": (("SendGrid API key", rf"SG\.({_URL}{{22}}\.{_URL}{{43,}}+)"),),
    "npm_": (("npm token", rf"npm_({_AN}{{36}})\b"),),
    "pypi-AgE": (("PyPI token", rf"pypi-AgE({_URL}{{50,}}+)"),),
    "eyJ": (("JSON Web Token", rf"eyJ{_URL}{{7,1000}}+\.eyJ{_URL}{{4,8000}}+\.({_URL}{{16,}}+)"),),
}
_LETTERS_BEFORE_LEAD = {"k_": (1, 2)}
_EXAMPLE_WORDS = ("example", "placeholder", "redacted", "xxxxxx", "replace", "yourapi", "yourkey")
# How {"sub":"1234567890" starts: the payload of the token that every JWT tutorial shows.
_TUTORIAL_CLAIM = "zdWIiOiIxMjM0NTY3ODkwIi"

_BASE64_40 = r"(?<![A-Za-z0-9/+_-])[A-Za-z0-9/+]{40}(?![A-Za-z0-9/+=_-])"
_AWS_REACH = 200

_KEY_HEADER = r"(?:-----|---- )BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Lines may be indented, quoted, commented out, or joined by a written "\n".
_KEY_GAP = r"""(?:[\s>#*"'`,]|\\[nr]){0,200}+"""
_KEY_BODY = (
    rf"(?:{_KEY_GAP}[\w-]{{3,20}}: [^\n\\]{{0,100}}+){{0,4}}+"
    rf"((?:{_KEY_GAP}[A-Za-z0-9+/=]{{16,}}+)++)(?:{_KEY_GAP}[A-Za-z0-9+/=]{{1,15}}+){{0,2}}"
    rf"(?:{_KEY_GAP}-{{4,5}} ?END [A-Z0-9 ]{{1,50}}-{{4,5}}|(?!\.\.\.|…))"
)


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    for lead, shapes in _SHAPES.items():
        position = text.find(lead)
        while position >= 0:
            starts = (position - back for back in _LETTERS_BEFORE_LEAD.get(lead, (0,)))
            end, hit = _token(document, [start for start in starts if start >= 0], shapes)
            if hit:
                yield hit
            position = text.find(lead, max(end, position + 1))
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    yield from _aws_secrets(document)


def _token(
    document: Document, starts: list[int], shapes: tuple[tuple[str, str], ...]
) -> tuple[int, Hit | None]:
    """Return where a matching token ends, and its hit, which is None for a placeholder."""
    for start in filter(document.starts_word, starts):
        if " " in document.text[start : start + 20]:
            continue  # too short for any shape, so none needs compiling
        for name, shape in shapes:
            if match := re.compile(shape).match(document.text, start):
                if _is_placeholder(match[1]) or _TUTORIAL_CLAIM in match[0]:
                    return match.end(), None
                rule = "possible-secret" if values.share_in_sequence(match[1]) > 0.7 else "token"
                return match.end(), Hit(rule, *match.span(), name)
    return 0, None


def _is_placeholder(body: str) -> bool:
    lower = body.lower()
    if len(set(lower) - set("-_.")) <= 2 or any(word in lower for word in _EXAMPLE_WORDS):
        return True
    words = body.replace("_", "-").split("-")
    is_phrase = len(words) > 2 and all(word.isalpha() and len(word) < 14 for word in words)
    return is_phrase and body in (lower, body.upper())


def _aws_secrets(document: Document) -> Iterator[Hit]:
    """An AWS secret has no prefix, so it counts only near a word that says what it is."""
    done = 0
    for position in document.occurrences("aws", "akia", "secret", "access key"):
        if position + _AWS_REACH // 2 < done:
            continue
        start, done = max(0, position - _AWS_REACH), position + 2 * _AWS_REACH
        for match in re.compile(_BASE64_40).finditer(document.text, start, done):
            value = match[0]
            is_whole = match.end() < done and not value.islower() and not value.isupper()
            if is_whole and values.is_random(value) and "EXAMPLE" not in value:
                yield Hit("token", *match.span(), "AWS secret access key")


def _private_keys(text: str) -> Iterator[Hit]:
    for header in re.finditer(_KEY_HEADER, text):
        body = re.compile(_KEY_BODY).match(text, header.end())
        if body and len(body[1].strip()) >= 40 and len(set(body[1])) > 12:
            yield Hit("private-key", header.start(), body.end(), "Private key")
