from tests.support import rules
from tests.support.rules import FOLDER, GUARD, HOURS, ID, POLITE, REFUNDS, SYSTEM, TEXT, statuses

WARN, BLOCK = 'untested = "warn"', 'untested = "block"'
EDITED = (
    TEXT.replace(HOURS, f"{HOURS} Say so.").replace("5 days", "30 days").replace(f"{POLITE}\n", "")
)


def test_a_pass_says_which_changed_lines_no_case_tests(project, server):
    project.commit(rules.files(server, WARN))
    project.branch({SYSTEM: EDITED})

    plan = project.diff("--plan").json
    result = project.diff("-o", "report.json")
    shown = {
        f: project.run("report", "report.json", "-f", f).stdout
        for f in ("markdown", "github", "junit", "html")
    }
    sent = len(server.calls)
    again = project.diff().json

    assert (result.status, again["usage"]["calls"]) == (0, 0)
    assert sent <= plan["calls"]
    assert statuses(again) == [(1, "tested", "hours"), (5, "untested"), (6, "untested")]
    assert "Passed: 1 of 3 changed lines are tested; no regression in 2 cases" in shown["markdown"]
    for text in shown.values():
        assert "No case tests line 5, which this change rewords" in text
        assert "No case tests the rule that this change deletes at line 6" in text
    assert shown["markdown"].count("No case tests line 5") == 1
    assert f"::warning file={SYSTEM},line=5," in shown["github"]


def test_nothing_is_spent_unless_base_asks_and_head_cannot_switch_it_off(project, server):
    project.commit(rules.files(server))
    project.branch({SYSTEM: EDITED, **rules.config(server, BLOCK)})
    off = project.diff().json
    assert (off["verdict"], off["prompts"][0]["lines"], len(server.calls)) == ("pass", [], 8)

    project.git("checkout", "-q", "main")
    project.commit(rules.config(server, BLOCK))
    project.branch({SYSTEM: EDITED, **rules.config(server, 'untested = "off"')}, "other")
    blocked = project.diff()
    assert (
        blocked.status,
        blocked.json["headline"].startswith("no case tests 2 changed lines"),
    ) == (1, True)

    assert project.run("accept", ID, "--suite", "lines", "--reason", "wording only").status == 0
    project.commit()
    accepted = project.diff()
    assert (accepted.status, [e["reason"] for e in accepted.json["excuses"]]) == (
        0,
        ["wording only"],
    )


def test_an_edit_that_broke_a_case_is_tested_and_the_others_are_not(project, server):
    project.commit(rules.files(server, WARN))
    project.branch(
        {SYSTEM: TEXT.replace(f"{GUARD}\n", "").replace(REFUNDS, "Refunds take a week.")}
    )
    assert statuses(project.diff().json) == [(2, "tested", "leak"), (4, "untested")]


def test_running_out_of_calls_is_never_an_error(project, server):
    project.commit(rules.files(server, f"{WARN}\nmax_calls = 10"))
    project.branch({SYSTEM: TEXT.replace(HOURS, f"{HOURS} Say so.")})
    report = project.diff().json
    assert (report["verdict"], statuses(report)) == ("pass", [(1, "unresolved")])

    project.git("checkout", "-q", "main")
    project.write(
        {
            SYSTEM: TEXT.replace(HOURS, f"{HOURS} Do."),
            **rules.config(server, f"{BLOCK}\nmax_calls = 10"),
        }
    )
    assert project.run("diff", "main", "-f", "json", "--no-cache").json["verdict"] == "inconclusive"


def test_shards_share_the_prompts_and_a_new_secret_is_not_sent(project, server):
    other, leaky = (
        "data/shop/prompts/other/user-prompt.jinja",
        "data/shop/prompts/leaky/user-prompt.jinja",
    )
    key = "ghp_x7Kq9mZ2vL4nR8tB1cY6wE3hJ5sD0fG2aP9u"
    cases = {leaky.replace("user-prompt.jinja", "normal/a.toml"): rules.HOURS_CASE}
    project.commit(
        rules.files(server, WARN, writer=True)
        | cases
        | dict.fromkeys((other, leaky), "Be kind.\n{{ question }}")
    )
    rules.script(server, [])
    project.branch(
        {
            SYSTEM: EDITED,
            other: "Be so kind.\n{{ question }}",
            leaky: f"Use {key}.\n{{{{ question }}}}",
        }
    )

    for n in (1, 2):
        project.diff("--shard", f"{n}/2", "-o", f"{n}.json")
    merged, whole = (
        project.run("report", "1.json", "2.json", "-f", "json").json,
        project.diff().json,
    )

    assert [p["lines"] for p in merged["prompts"]] == [p["lines"] for p in whole["prompts"]]
    assert statuses(merged, "shop/other") == [(1, "untested")]
    assert key not in str([call.body for call in server.calls])


def test_a_constant_is_reported_at_its_line_in_the_source(project, server):
    source = f'import os\n\nSYSTEM = (\n    "{HOURS}\\n"\n    "{GUARD}\\n"\n    "{REFUNDS}"\n)\n'
    moved = {
        SYSTEM: "",
        "app.py": source,
        f"{FOLDER}/prompt.toml": 'source = { system = "app.py#SYSTEM" }',
    }
    project.write(rules.files(server, WARN) | moved)
    project.commit({SYSTEM: None})
    project.branch(
        {"app.py": source.replace("5 days", "30 days").replace(HOURS, f"{HOURS} Say so.")}
    )

    report = project.diff().json

    assert statuses(report) == [(4, "tested", "hours"), (6, "untested")]
    assert [(f["path"], f["line"]) for f in report["findings"]] == [("app.py", 6)]
