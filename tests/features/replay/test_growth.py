from itertools import count

from tests.support.project import settings
from tests.support.server import completion
from tests.support.summaries import CONFIG, REWORDED, SYSTEM, files

PRICE = "price = { input = 1.0, output = 2.0 }\n"


def change(project, server, limits, written, price=PRICE):
    """Base's answers take 10 + 10 tokens, and head's 10 + `written()`."""

    def writer(call):
        reply = completion(f"Summary of {call.user}")
        reply.body["usage"]["completion_tokens"] = written() if "simple" in call.system else 10
        return reply

    config = settings(server, f"{price}[gate]\nmax_growth = {{ {limits} }}\n")
    checks = 'checks.must_contain = ["Note"]'
    project.commit({**files(server, writer=writer), "registry.toml": config, CONFIG: checks})
    project.branch({SYSTEM: REWORDED, "registry.toml": settings(server, price)})


def test_growth_past_the_limit_of_base_blocks_and_can_be_accepted(project, server):
    change(project, server, "tokens = 0.5, cost = 0.5", lambda: 190)
    result = project.diff()
    assert result.status == 1 and [reason["text"] for reason in result.json["reasons"]] == [
        "the cost of summary grew by 1,200%, past max_growth of 50% ($0.030 → $0.39 for 1,000 requests)",
        "the tokens of summary grew by 900%, past max_growth of 50% (20,000 → 200,000 for 1,000 requests)",
    ]
    assert 'name="growth in cost"' in project.run("diff", "main..HEAD", "-f", "junit").stdout
    project.run("accept", "summary", "--suite", "growth", "--reason", "Fuller answers")
    project.commit()
    assert project.diff().json["verdict"] == "pass"


def test_growth_up_to_the_limit_costs_no_call(project, server):
    change(project, server, "tokens = 0.5", lambda: 20)
    assert project.diff("--no-cache").json["verdict"] == "pass" and len(server.calls) == 8


def test_one_long_answer_by_chance_does_not_block(project, server):
    calls = count()
    change(project, server, "tokens = 0.5", lambda: 10 if next(calls) else 900)
    assert project.diff().json["verdict"] == "pass" and len(server.calls) > 8


def test_a_limit_that_cannot_be_checked_is_no_pass(project, server):
    change(project, server, "cost = 0.5", lambda: 900, price="")
    report = project.diff().json
    assert report["verdict"] == "inconclusive" and "add price" in report["headline"]
