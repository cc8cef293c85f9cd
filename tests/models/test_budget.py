import pytest

from registry.errors import RegistryError
from registry.models.types import RunStopped
from registry.settings import Price
from tests.support.pool import ask, cases, served
from tests.support.server import Response

A_CENT_A_CALL = Price(0, 2000)  # the scripted server reports five output tokens


@pytest.mark.parametrize("limit", [0, 7])
def test_max_calls_is_exact(server, limit):
    run = ask(served(server), cases(40), max_calls=limit)
    assert len(server.calls) == run.spending.calls == run.texts.count("ok") == limit
    assert isinstance(run.outcomes[-1], RunStopped)
    assert "max_calls" in str(run.outcomes[-1])


def test_retries_count_against_max_calls(server):
    server.script = lambda call: Response(500, b"", {"Retry-After": "0"})
    ask(served(server), max_calls=2)
    assert len(server.calls) == 2


def test_cached_answers_are_free_so_a_limited_run_resumes(server, tmp_path):
    runs = [ask(served(server), cases(10), cache=tmp_path, max_calls=5) for _ in range(2)]
    assert [run.texts.count("ok") for run in runs] == [5, 10]


@pytest.mark.parametrize(("limit", "calls"), [(0.055, 5), (0.2, 20), (0.4, 40)])
def test_max_cost_holds_under_concurrency(server, limit, calls):
    run = ask(served(server, price=A_CENT_A_CALL), cases(40), max_cost=limit)
    assert len(server.calls) == run.texts.count("ok") == calls


def test_a_call_that_may_pass_max_cost_is_not_sent(server):
    model = served(server, price=A_CENT_A_CALL, params={"max_tokens": 1000})
    assert "max_cost" in str(ask(model, max_cost=1).only)
    assert server.calls == []


def test_a_server_that_reports_no_usage_still_spends_the_budget(server):
    server.script = lambda call: Response(body={"choices": [{"message": {"content": "ok"}}]})
    model = served(server, price=A_CENT_A_CALL, params={"max_tokens": 5})
    run = ask(model, cases(40), max_cost=0.1)
    assert (len(server.calls), run.spending.cost) == (10, None)


def test_max_cost_refuses_an_unknown_price(server):
    with pytest.raises(RegistryError, match=r"price = .*\[models.default\]"):
        ask(served(server), max_cost=5)
