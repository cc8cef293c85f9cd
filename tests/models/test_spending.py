"""max_cost holds when a server hides what a call cost, or when its first answer misleads."""

import pytest

from registry.settings import Price
from tests.support.pool import ask, cases, served
from tests.support.server import completion

PRICE = Price(0, 50)
LONG, ITS_COST = "word " * 1600, 0.1  # 2,000 tokens


def answering(text, usage):
    reply = completion(text)
    reply.body["usage"] = usage
    return reply


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": 9}]
)
def test_missing_usage_is_estimated_from_the_text_with_one_warning(server, usage):
    server.script = lambda call: answering(LONG, usage)
    run = ask(served(server, price=PRICE), cases(40), max_cost=0.5)
    assert len(server.calls) == 0.5 / ITS_COST
    (warning,) = run.warnings
    assert "reports no token usage" in warning


def test_long_answers_after_a_short_one_pass_the_limit_by_one_call_at_most(server):
    def script(call):
        tokens = 1 if len(server.calls) == 1 else 8000
        return answering("ok", {"prompt_tokens": 9, "completion_tokens": tokens})

    server.script = script
    run = ask(served(server, price=PRICE, concurrency=16), cases(40), max_cost=0.3)
    assert run.spending.cost == pytest.approx(0.4, abs=0.001)
    assert run.warnings == []
