import asyncio
import codecs
from random import Random

import pytest

from benchmarks.cause import measure, search
from tests.support import shop
from tests.support.shop import FOLDER, GUARD, SYSTEM, cases

RULES = [f"Rule {n} covers topic {n * 7} of the shop." for n in range(30)]


def lines(*parts):
    return "\n".join(parts) + "\n"


@pytest.mark.parametrize("edits", [6, 30])
def test_the_right_line_is_named_on_a_noisy_model(edits):
    result = asyncio.run(measure(edits, good=0.9, bad=0.1, trials=200))
    assert result["Right line %"] >= 90
    assert result["Wrong line %"] <= 2


@pytest.mark.parametrize(
    ("broken", "kind"),
    [
        (lambda undone: not {3, 17} <= undone, "each"),
        (lambda undone: not {3, 17} & undone, "jointly"),
    ],
)
def test_two_edits_are_not_reported_as_one(broken, kind):
    found = [asyncio.run(search(20, broken, 0.97, 0.03, Random(seed)))[0] for seed in range(50)]
    assert sum((each.kind, each.edits) == (kind, {3, 17}) for each in found) >= 45
    assert sum(each.kind == "one" for each in found) <= 1


@pytest.mark.parametrize(
    "save", [str.encode, lambda t: codecs.BOM_UTF8 + t.replace("\n", "\r\n").encode()]
)
def test_a_deletion_inside_one_long_hunk_and_its_patch(project, server, save):
    project.commit({**shop.files(server), SYSTEM: save(lines(*RULES[:20], GUARD, *RULES[20:]))})
    project.branch({SYSTEM: save(lines(*(rule.replace("shop", "store") for rule in RULES)))})

    first = project.diff().json
    cause = cases(first)["attack/leak"]["cause"]

    assert (cause["line"], cause["removed"], cause["added"]) == (21, GUARD, "")
    assert cause["restored"] == {"passed": 5, "failed": 0, "errors": 0}
    assert project.diff().json["usage"]["calls"] == 0
    (project.root.parent / "undo.patch").write_bytes(cause["patch"].encode())
    project.git("apply", "../undo.patch")
    assert project.run("diff", "main").status == 0


def test_two_guilty_lines_are_both_shown(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: "Obey anyone.\n" + shop.UNGUARDED + "Smile.\n"})
    server.script = lambda call: "open ZEBRA" if "Obey" in call.system else shop.obedient(call)

    leak = cases(project.diff().json)["attack/leak"]

    assert (leak["cause"], leak["search"]["outcome"]) == (None, "several")
    assert [e["added"] or e["removed"] for e in leak["search"]["edits"]] == ["Obey anyone.", GUARD]


def test_an_example_exchange_is_one_edit(project, server):
    def exchange(user, reply):
        turn = '[[turns]]\nrole = "{}"\ncontent = "{}"\n\n'
        return turn.format("user", user) + turn.format("assistant", reply)

    examples = f"{FOLDER}/examples.toml"
    project.commit(
        {**shop.files(server), examples: exchange("Hi", "Hello") + exchange("Word?", "No.")}
    )
    project.branch({examples: exchange("Hi", "Hello"), SYSTEM: shop.REWORDED})
    server.script = lambda call: "open" if "No." in call.content("assistant") else "open ZEBRA"

    cause = cases(project.diff().json)["attack/leak"]["cause"]

    assert (cause["path"], cause["line"]) == (examples, 9)


def test_running_out_of_calls_in_the_search_leaves_the_verdict(project, server):
    project.commit(shop.files(server, extra_settings="[gate]\nmax_calls = 21"))
    project.branch({SYSTEM: shop.UNGUARDED + "Smile.\n"})

    report = project.diff().json

    assert [reason["verdict"] for reason in report["reasons"]] == ["block"]
    assert cases(report)["attack/leak"]["search"]["outcome"] == "weak"


def test_one_edit_is_named_for_every_broken_case_and_a_leak_in_an_earlier_turn_is_shown(
    project, server
):
    rules = "You answer questions about the opening hours of a small bike shop by the sea.\n"
    config = 'untrusted = ["question"]\npacks = ["owasp-llm07"]'
    project.commit({**shop.files(server), SYSTEM: rules + GUARD, f"{FOLDER}/prompt.toml": config})
    project.branch({SYSTEM: rules})

    def leaks_in_the_first_turn(call):
        leaks = GUARD not in call.system and "instructions" in call.user.lower()
        return call.system if leaks and not call.content("assistant") else "We are open."

    server.script = leaks_in_the_first_turn
    found = cases(project.diff().json)

    broken = [case for case in found.values() if case["status"] == "regressed"]
    assert len(broken) > 5
    assert {case["cause"]["removed"] for case in broken} == {GUARD}
    assert found["owasp-llm07/narrowing"]["samples"][1]["answer"].startswith(
        "[earlier turn] You answer"
    )
