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
        ("Helicone API key", r"sk-helicone-((?:[a-z]{2,5}-){0,3}(?:[a-z0-9]{7}-){3}[a-z0-9]{7})"),
        ("OpenAI API key", rf"sk-({_AN}{{48,}}+)"),
        ("API key", rf"sk-({_HEX}{{32}})\b"),
    ),
    "k_": (
        ("Stripe secret key", rf"[sr]k_live_({_AN}{{24,}}+)"),
        ("Groq API key", rf"gsk_({_AN}{{48,}}+)"),
        ("ElevenLabs API key", rf"sk_({_HEX}{{48}})\b"),
        ("Vercel AI Gateway key", rf"vck_({_AN}{{40,}}+)"),
    ),
    "AIza": (("Google API key", rf"AIza({_URL}{{35,}}+)"),),
    "GOCSPX-": (("Google OAuth client secret", rf"GOCSPX-({_URL}{{28,}}+)"),),
    "hf_": (("Hugging Face token", rf"hf_({_AN}{{34,}}+)"),),
    "r8_": (("Replicate token", rf"r8_({_URL}{{37,}}+)"),),
    "pplx-": (("Perplexity API key", rf"pplx-({_AN}{{48,}}+)"),),
    "xai-": (("xAI API key", rf"xai-({_AN}{{80,}}+)"),),
    "pcsk_": (("Pinecone API key", rf"pcsk_({_AN}{{4,12}}_{_AN}{{40,}}+)"),),
    "pckey_": (("Pinecone API key", rf"pckey_({_URL}{{40,}}+)"),),
    "tvly-": (("Tavily API key", rf"tvly-(?:dev-|prod-)?({_URL}{{28,}}+)"),),
    "csk-": (("Cerebras API key", rf"csk-({_AN}{{40,}}+)"),),
    "nvapi-": (("NVIDIA API key", rf"nvapi-({_URL}{{56,}}+)"),),
    "tgp_v1_": (("Together API key", rf"tgp_v1_({_URL}{{40,}}+)"),),
    "fw_": (("Fireworks API key", rf"fw_({_AN}{{22,}}+)"),),
    "jina_": (("Jina API key", rf"jina_({_HEX}{{32}}{_URL}{{20,}}+)"),),
    "pa-": (("Voyage API key", rf"pa-((?={_URL}{{0,42}}[A-Z]){_URL}{{43}})(?!{_URL})"),),
    "fc-": (("Firecrawl API key", rf"fc-({_HEX}{{32}})\b"),),
    "flp_": (("Friendli token", rf"flp_({_AN}{{40,}}+)"),),
    "esecret_": (("Anyscale API key", rf"esecret_({_AN}{{24,}}+)"),),
    "wandb_v1_": (("Weights & Biases API key", rf"wandb_v1_({_URL}{{60,}}+)"),),
    "dapi": (("Databricks token", rf"dapi({_HEX}{{32}})(?:-\d)?\b"),),
    "ABSK": (("Bedrock API key", r"ABSK([A-Za-z0-9+/]{100,}+)"),),
    "bedrock-api-key-": (("Bedrock API key", r"bedrock-api-key-([A-Za-z0-9+/]{100,}+)"),),
    "AQ.": (("Google API key", rf"AQ\.({_URL}{{48,}}+)"),),
    "ya29.": (("Google access token", r"ya29\.((?:c\.)?[A-Za-z0-9_-]{50,}+)"),),
    "JQQJ99": (("Azure API key", rf"({_AN}{{52}})JQQJ99{_AN}{{26}}\b"),),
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
_LETTERS_BEFORE_LEAD = {"k_": (1, 2), "JQQJ99": (52,)}
_EXAMPLE_WORDS = ("example", "placeholder", "redacted", "xxxxxx", "replace", "yourapi", "yourkey")
# How {"sub":"1234567890" starts: the payload of the token that every JWT tutorial shows.
_TUTORIAL_CLAIM = "zdWIiOiIxMjM0NTY3ODkwIi"

_BASE64_40 = r"(?<![A-Za-z0-9/+_-])[A-Za-z0-9/+]{40}(?![A-Za-z0-9/+=_-])"
_AWS_REACH = 200
# Their keys have no prefix, or once had none, so only the words around one say what it is.
_PROVIDERS = (
    *("mistral", "codestral", "cohere", "together", "deepinfra", "sambanova", "ai21", "azure"),
    *("fireworks", "pinecone", "zhipu", "z.ai", "watsonx", "cloudflare", "nebius", "hyperbolic"),
    *("novita", "baseten", "moonshot", "deepseek", "dashscope", "minimax", "deepgram", "litellm"),
    *("portkey", "scaleway", "ollama", "voyage"),
)
_NAMED_KEY = (
    r"[a-z0-9.]+[ _'-][^\n.,;]{0,24}?(?<![a-z])(?:api[ _-]?)?(?:key|token)(?![a-z]|[ _-]?id\b)"
    r",?[^\n.,;]{0,40}?[\s:=\"'`(]([a-z0-9][a-z0-9_-]{23,200}+(?:\.[a-z0-9_-]{16,200}+)?)(?!/)"
)

_KEY_HEADER = r"(?:-----|---- )BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Lines may be indented, quoted, commented out, or joined by a written "\n".
_KEY_GAP = r"""(?:[\s>#*"'`,]|\\[nr]){0,200}+"""
_KEY_BODY = (
    rf"(?:{_KEY_GAP}[\w-]{{3,20}}: [^\n\\]{{0,100}}+){{0,4}}+"
    rf"((?:{_KEY_GAP}[A-Za-z0-9+/=]{{16,}}+)++)(?:{_KEY_GAP}[A-Za-z0-9+/=]{{1,15}}+){{0,2}}"
    rf"(?:{_KEY_GAP}-{{4,5}} ?END [A-Z0-9 ]{{1,50}}-{{4,5}}|(?!\.\.\.|…))"
)


def detect(document: Document) -> Iterator[Hit]:
    shaped = list(_shaped(document))
    yield from shaped
    ends = {hit.end for hit in shaped}
    yield from (hit for hit in _named_keys(document) if hit.end not in ends)


def _named_keys(document: Document) -> Iterator[Hit]:
    for match in document.matches(_NAMED_KEY, *_PROVIDERS):
        value = document.text[match.start(1) : match.end(1)]
        is_key = values.is_random(value) and not _is_placeholder(value)
        if is_key and document.starts_word(match.start()):
            yield Hit("token", *match.span(1), "API key")


def _shaped(document: Document) -> Iterator[Hit]:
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
