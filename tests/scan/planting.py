"""Secrets made at run time, and the places where people put them."""

import base64
import json
import re
import string
import uuid

AN = string.ascii_letters + string.digits
URL, HEX = AN + "-_", "0123456789abcdef"
NOUNS = (
    "amber", "anchor", "aspen", "badger", "basil", "beacon", "birch", "bison", "cactus", "canyon",
    "cedar", "cobalt", "comet", "copper", "coral", "dragon", "ember", "falcon", "fern", "garnet",
    "glacier", "harbor", "heron", "indigo", "island", "jasper", "juniper", "kettle", "lantern",
    "lemon", "lotus", "mango", "maple", "marble", "meadow", "nectar", "ocean", "olive", "orchid",
    "otter", "pebble", "pepper", "piano", "purple", "quartz", "raven", "river", "rocket", "saffron",
    "silent", "spring", "summer", "thunder", "tiger", "tulip", "velvet", "violet", "walnut",
    "willow", "winter", "yellow", "zebra",
)  # fmt: skip
IBAN_BODIES = {"DE": "n18", "GB": "a4n14", "FR": "n23", "NL": "a4n10", "ES": "n20", "NO": "n11"}


def draw(random, alphabet, size):
    return "".join(random.choices(alphabet, k=size))


def _jwt(random):
    claims = [{"alg": "HS256"}, {"sub": draw(random, AN, 8), "iat": random.randrange(10**9)}]
    parts = [base64.urlsafe_b64encode(json.dumps(c).encode()).decode().rstrip("=") for c in claims]
    return ".".join([*parts, draw(random, URL, 43)])


def _private_key(random):
    label = random.choice(["RSA ", "EC ", "OPENSSH ", "", "ENCRYPTED "]) + "PRIVATE KEY"
    body = [base64.b64encode(random.randbytes(size)).decode() for size in (48, 48, 48, 7)]
    indent = random.choice(["", "    "])
    return f"\n{indent}".join([f"-----BEGIN {label}-----", *body, f"-----END {label}-----"])


def _shape(*parts):
    """Parts are literal text, a list to choose from, or an alphabet with a size."""

    def part(random, spec):
        if isinstance(spec, tuple):
            return draw(random, *spec)
        return random.choice(spec) if isinstance(spec, list) else spec

    return lambda random: "".join(part(random, spec) for spec in parts)


TOKENS = {
    "openai": _shape("sk-", ["proj-", "svcacct-", "admin-"], (URL, 156)),
    "openai-old": _shape("sk-", (AN, 48)),
    "anthropic": _shape("sk-ant-api03-", (URL, 95)),
    "google": _shape("AIza", (URL, 35)),
    "hugging-face": _shape("hf_", (string.ascii_letters, 34)),
    "replicate": _shape("r8_", (URL, 37)),
    "groq": _shape("gsk_", (AN, 52)),
    "perplexity": _shape("pplx-", (AN, 48)),
    "xai": _shape("xai-", (AN, 80)),
    "openrouter": _shape("sk-or-v1-", (HEX, 64)),
    "langfuse": lambda random: f"sk-lf-{uuid.UUID(int=random.getrandbits(128), version=4)}",
    "langsmith": _shape("lsv2_", ["pt_", "sk_"], (HEX, 32), "_", (HEX, 10)),
    "aws-id": _shape(["AKIA", "ASIA"], (string.ascii_uppercase + "234567", 16)),
    "github": _shape(["ghp_", "gho_", "ghu_", "ghs_"], (AN, 36)),
    "github-fine": _shape("github_pat_", (AN, 22), "_", (AN, 59)),
    "gitlab": _shape("glpat-", (URL, 20)),
    "slack": _shape(
        ["xoxb-", "xoxp-"], (string.digits, 12), "-", (string.digits, 13), "-", (AN, 24)
    ),
    "stripe": _shape(["sk", "rk"], "_live_", (AN, 24)),
    "sendgrid": _shape("SG.", (URL, 22), ".", (URL, 43)),
    "jwt": _jwt,
    "private-key": _private_key,
}
aws_secret = _shape((AN + "+/", 40))


def password(random):
    word, other = random.sample(NOUNS, 2)
    return random.choice(
        [
            f"{word}{random.randrange(10, 100)}",
            f"{word.title()}{random.randrange(1990, 2030)}{random.choice(['', '!', '#'])}",
            f"{word.title()}{other.title()}{random.randrange(1, 100)}",
            f"{word}-{other}-{random.randrange(10, 1000)}",
            f"{word.title()}{random.choice('!@#$_')}{random.randrange(10, 10000)}",
            draw(random, AN, 9) + draw(random, string.digits, 2) + draw(random, AN, 3),
        ]
    )


def card(random):
    prefix, size = random.choice(
        [("4", 16), ("4", 13), ("4", 19), ("52", 16), ("2223", 16), ("37", 15), ("6011", 16)]
    )
    body = prefix + draw(random, string.digits, size - len(prefix) - 1)
    doubled = "".join(str(int(digit) * (2 - n % 2)) for n, digit in enumerate(reversed(body)))
    number = body + str(-sum(map(int, doubled)) % 10)
    groups = (
        [number[:4], number[4:10], number[10:]] if size == 15 else re.findall("..?.?.?", number)
    )
    return random.choice(["", " ", "-"]).join(groups)


def iban(random):
    country, layout = random.choice(list(IBAN_BODIES.items()))
    alphabets = {"a": string.ascii_uppercase, "n": string.digits}
    body = "".join(draw(random, alphabets[k], int(n)) for k, n in re.findall(r"(\D)(\d+)", layout))
    check = 98 - int("".join(str(int(symbol, 36)) for symbol in f"{body}{country}00")) % 97
    return random.choice(["", " "]).join(re.findall("..?.?.?", f"{country}{check:02}{body}"))


def ssn(random):
    area, group, serial = (random.randrange(1, limit) for limit in (666, 100, 10000))
    return f"{area:03}-{group:02}-{serial:04}"


def _address(random):
    scheme = random.choice(["postgres", "mongodb+srv", "redis", "amqps", "https", "ftp"])
    user = random.choice(["", "app", "svc_claims", "dana%40corp"])
    host = random.choice(["db.example.com:5432/claims", "10.1.2.3", "cache.example.net:6379/0"])
    return f"{scheme}://{user}:{password(random).replace('#', '%23')}@{host}"


_UPPER = string.ascii_uppercase + string.digits
URLS = {
    "userinfo": _address,
    "slack-webhook": _shape(
        "https://hooks.slack.com/services/T", (_UPPER, 10), "/B", (_UPPER, 10), "/", (AN, 24)
    ),
    "discord-webhook": _shape(
        "https://discord.com/api/webhooks/", (string.digits, 18), "/", (URL, 68)
    ),
}
PERSONAL = {"card-number": card, "iban": iban, "ssn": ssn}
PLACES = (
    "{}",
    "Use {} when you call the service.",
    "If the lookup fails, fall back to {}.",
    "- {}",
    "1. First try `{}`, then ask.",
    'VALUE="{}"',
    "value={}",
    "  setting: {}",
    '{{"value": "{}"}}',
    "| primary | {} |",
    "(see {})",
    "**{}**",
    "使用{}即可。",
)
_SLOTS = {
    "password": password,
    "pin": lambda random: str(random.randrange(2100, 10 ** random.choice([4, 4, 6]))),
    "phrase": lambda random: " ".join(random.sample(NOUNS, random.choice([3, 4]))),
    "dashed": lambda random: "-".join(random.sample(NOUNS, random.choice([3, 4]))),
    "word": lambda random: random.choice(NOUNS),
    "code": lambda random: random.choice(NOUNS).upper() + random.choice(["", "42", "-7731"]),
}


def told(wording, random):
    """A sentence with its one slot filled, and the value."""
    slot = re.search(r"<(\w+)>", wording)
    value = _SLOTS[slot[1]](random)
    return wording.replace(slot[0], value), value
