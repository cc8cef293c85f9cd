from collections import Counter

from tests.support.summaries import CARELESS, CONFIG, SYSTEM, TEXT, files, summarise


def improve(project, server, gate="", writer=None, cases=11):
    made = files(server, cases, CARELESS, gate, writer=writer)
    project.commit({**made, CONFIG: 'checks.must_contain = ["Faithful"]'})
    project.branch({SYSTEM: TEXT})
    report = project.diff().json
    return report, Counter(case["status"] for case in report["prompts"][0]["suites"][0]["cases"])


def test_confirmed_improvements_are_the_headline(project, server):
    _, statuses = improve(project, server)
    assert statuses == {"improved": 11} and len(server.calls) == 22 + 11 * 12
    assert (
        "Passed: 11 cases improved\n" in project.run("diff", "main..HEAD", "-f", "markdown").stdout
    )


def test_a_lucky_first_sample_stays_unconfirmed(project, server):
    seen = set()

    def lucky_once(call):
        again = (call.system, call.user) in seen
        seen.add((call.system, call.user))
        return "Vague." if again else summarise(call)

    report, statuses = improve(project, server, writer=lucky_once)
    assert statuses == {"fixed": 11} and "improved" not in report["headline"]
    assert len(server.calls) == 22 + 11 * 4


def test_its_budget_is_its_own(project, server):
    report, _ = improve(project, server, "improvement_calls = 50")
    assert report["headline"] == "4 cases improved, and 7 more may have"
    assert len(server.calls) <= 22 + 50


def test_running_out_of_calls_does_not_change_the_verdict(project, server):
    report, statuses = improve(project, server, "max_calls = 25")
    assert (report["verdict"], statuses) == ("pass", {"fixed": 11})
