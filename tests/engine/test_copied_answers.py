"""A proxy that repeats its cached answers cannot turn one unlucky sample into a block."""

import itertools
import json

import pytest

from registry.models.copies import origin_of
from tests.support.project import settings
from tests.support.server import completion

PROMPT = "data/shop/prompts/support"


@pytest.fixture
def changed(project, server):
    files = {"registry.toml": settings(server), f"{PROMPT}/system-prompt.jinja": "Be kind.\n"}
    for name in ("a", "b"):
        files[f"{PROMPT}/normal/{name}.toml"] = (
            f'[input]\nmessage = "{name}"\n[checks]\nmust_contain = ["good"]\n'
        )
    files[f"{PROMPT}/user-prompt.jinja"] = "{{ message }}"
    project.commit(files)
    project.branch({f"{PROMPT}/system-prompt.jinja": "Be very kind.\n"})
    return project


def answer(call, **fields):
    reply = completion("bad" if "very" in call.system and call.user == "a" else "good")
    reply.body |= fields
    return reply


@pytest.mark.parametrize("tells", ["header", "id"])
def test_a_block_that_rests_on_copies_is_inconclusive_until_the_proxy_stops(changed, server, tells):
    kept, numbers = {}, itertools.count()

    def proxy(call):
        key = json.dumps(call.body)
        if tells == "id":
            return kept.setdefault(key, answer(call, id=f"c-{next(numbers)}", created=1790000000))
        reply = answer(call)
        reply.headers = {"X-Cache": "HIT" if key in kept else "MISS"}
        kept[key] = reply
        return reply

    server.script = proxy
    report = changed.diff().json
    assert report["verdict"] == "inconclusive"
    assert any("repeats its cached answers" in reason["text"] for reason in report["reasons"])
    assert "no-cache" in server.calls[0].headers["Cache-Control"]

    # The copies were not kept, and a server that gives every reply one id and time is honest.
    server.script = lambda call: answer(call, id="c", created=1790000000)
    assert changed.diff().json["verdict"] == "block"


@pytest.mark.parametrize(
    ("name", "value", "hit"),
    [
        ("cf-aig-cache-status", "HIT", True),
        ("Helicone-Cache", "HIT", True),
        ("x-portkey-cache-status", "SEMANTIC HIT", True),
        ("Cache-Status", "Edge; hit", True),
        ("X-Cache", "TCP_HIT", True),
        ("x-litellm-cache-key", "586bf3", True),
        ("Age", "12", True),
        ("Age", "0", False),
        ("CF-Cache-Status", "DYNAMIC", False),
        ("X-Cache", "Miss from cloudfront", False),
        ("x-prompt-cache", "hit", False),
    ],
)
def test_cache_headers(name, value, hit):
    assert origin_of({name: value}, {}).cache_hit is hit
