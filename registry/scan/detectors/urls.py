"""Finds URLs that contain a credential."""

import re
from collections.abc import Iterator

from registry.scan.detectors.values import is_placeholder, is_random, is_stock
from registry.scan.document import Document
from registry.scan.findings import Hit

# People leave "@" and "#" in a password unescaped, so it runs to the last "@" before the path.
_USERINFO = (
    r"""://(?P<user>[^\s:/?#"`<>]{0,128}+):(?P<password>[^\s/"`]{1,512})"""
    r"@(?P<host>[\w.-]++|[\[{$<])"
)
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "host", "hostname")
# Keyed by the text before the secret path. Group 1 of each pattern is the secret.
_WEBHOOKS = {
    "hooks.slack.com/": ("Slack", r"(?:services|workflows|triggers)/(?:\w{1,20}+/){2,3}(\w{16,}+)"),
    "/api/webhooks/": ("Discord", r"\d{15,22}/([\w-]{40,}+)"),
    "hooks.zapier.com/": ("Zapier", r"hooks/catch/\d{4,12}/(\w{5,}+)"),
    ".office.com/webhook": ("Teams", r"(?:b2)?/[\w@-]{36,80}/incomingwebhook/([\w/-]{32,}+)"),
    "api.telegram.org/bot": ("Telegram", r"\d{6,12}:([\w-]{30,}+)"),
    "/bot/v2/hook/": ("Lark", r"([0-9a-f-]{36})"),
}
_SECRET_PARAMETER = r"[?&;](?:sig|signature|x-amz-signature|key|code)=([\w%+/.~=-]{24,}+)"


def detect(document: Document) -> Iterator[Hit]:
    text = document.text
    starts = document.occurrences("://")
    if not starts:
        return
    for start in starts:
        if "@" in text[start : start + 650] and (match := re.compile(_USERINFO).match(text, start)):
            yield from _password(match)
    for lead, (name, path) in _WEBHOOKS.items():
        for match in document.matches(re.escape(lead) + path, lead):
            if not is_placeholder(text[slice(*match.span(1))]):
                yield Hit("url-credential", *match.span(1), f"{name} webhook address")
    leads = ("?sig", "&sig", "?key=", "&key=", "?code=", "&x-amz-signature=")
    for match in document.matches(_SECRET_PARAMETER, *leads):
        if is_random(text[slice(*match.span(1))]):
            yield Hit("url-credential", *match.span(1), "Key or signature in a URL")


def _password(match: re.Match[str]) -> Iterator[Hit]:
    password = match["password"]
    is_port = re.match(r"\d{1,5}[?#,;)]", password)
    if is_port or is_placeholder(password):
        return
    is_doubtful = password == match["user"] or (
        is_stock(password) and match["host"] in _LOCAL_HOSTS
    )
    rule = "possible-secret" if is_doubtful else "url-credential"
    yield Hit(rule, *match.span("password"), "Password in a URL")
