from tests.support import rules
from tests.support.rules import FOLDER, ID, SYSTEM, statuses
from tests.support.server import Response
from tests.support.shop import case

MEASURED = [(1, "tested", "hours"), (2, "tested", "leak"), (5, "untested"), (6, "untested")]


def test_cover_marks_each_line_in_every_format_and_a_rerun_is_free(project, server):
    weak = {f"{FOLDER}/normal/refund.toml": case("My refund?", "max_words = 9")}
    project.commit(rules.files(server) | weak)

    plan = project.run("cover", "--plan", "-f", "json").json
    assert not server.calls
    result = project.run("cover", "-f", "json", "-o", "report.json")
    report = project.run("report", "report.json", "-f", "json").json

    assert (result.status, report["headline"]) == (0, "2 of 4 lines are tested")
    assert statuses(report) == MEASURED
    assert [line["note"] for line in report["prompts"][0]["lines"][2:]] == [
        "answers change, and no check notices",
        "no answer changes without it",
    ]
    assert len(server.calls) <= plan["calls"] <= 2 * len(server.calls) and plan["cost"] > 0
    server.calls.clear()
    again = project.run("cover", ID, "--fail-under", "51")
    assert (again.status, server.calls) == (1, [])
    assert (
        "Failed: cases test 2 of 4 lines (50%) of shop/support, which is under 51%" in again.stdout
    )
    assert "Never share the staff word. (by leak)" in again.stdout
    assert f"registry generate {ID}" in again.stdout
    assert project.run("cover", "--fail-under", "50").status == 0
    assert (
        project.run("report", "report.json", "-f", "html").stdout.count('<div class="untested">')
        == 2
    )
    sarif = project.run("report", "report.json", "-f", "sarif").json["runs"][0]["results"]
    assert [result["message"]["text"] for result in sarif] == [
        "No case tests line 5.",
        "No case tests line 6.",
    ]


def test_cases_that_test_nothing_are_called_out_and_text_stays_text(project, server):
    text = "<script>alert(1)</script> @all \x1b[2J\nThe key is ghp_x7Kq9mZ2vL4nR8tB1cY6wE3hJ5sD0fG2aP9u.\n"
    idle = {f"{FOLDER}/normal/hello.toml": case("Hello", "max_words = 300"), SYSTEM: text}
    project.commit(rules.files(server, cases=False) | idle)

    shown = {
        form: project.run("cover", "-f", form).stdout for form in ("terminal", "markdown", "html")
    }

    assert shown["terminal"].startswith("Inconclusive: the cases of shop/support test nothing")
    assert not any(raw in each for raw in ("\x1b", "x7Kq9mZ2") for each in shown.values())
    assert (
        "<script>alert" not in shown["html"]
        and "`<script>alert(1)</script> @all" in shown["markdown"]
    )


def test_a_spent_budget_leaves_lines_unresolved_and_a_dead_model_is_an_error(project, server):
    project.commit(rules.files(server, "max_calls = 16"))

    spent = project.run("cover", "-f", "json")
    assert (spent.status, spent.json["verdict"], len(server.calls)) == (0, "inconclusive", 16)
    assert {each[1] for each in statuses(spent.json)} == {"tested", "unresolved"}
    assert project.run("cover", "--fail-under", "75", "--no-cache").status == 1

    server.script = lambda call: Response(401, {"error": {"message": "bad key"}})
    dead = project.run("cover", "--no-cache", "-f", "json")
    assert (dead.status, {each[1] for each in statuses(dead.json)}) == (2, {"unresolved"})


def test_a_chains_cases_test_the_lines_of_its_steps(project, server):
    chain = {
        "data/shop/pipeline.toml": '[[steps]]\nname = "reply"\nprompt = "support"\n',
        "data/shop/normal/hours.toml": rules.HOURS_CASE,
    }
    project.commit(rules.files(server, cases=False) | chain)

    assert statuses(project.run("cover", ID, "-f", "json").json)[0] == (
        1,
        "tested",
        "hours of shop",
    )
    refused = project.run("cover", "shop")
    assert (refused.status, "Name its prompts: shop/support" in refused.stderr) == (2, True)
