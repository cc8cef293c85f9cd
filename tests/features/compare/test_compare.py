import json

from tests.support.server import Response
from tests.support.summaries import CONFIG, FOLDER, files

PRICES = {"large": 10, "small": 1, "tiny": 0.1, "sloppy": 0.2}


def write_models(project, server, priced=True):
    def writer(call):
        model = call.body["model"]
        if model == "tiny" and "Note 2" in call.user:
            return "Faithful nonsense."
        return f"{'Vague' if model == 'sloppy' else 'Faithful'}, by {model}: {call.user}"

    made = files(server, writer=writer)
    for name, price in PRICES.items():
        made["registry.toml"] += f'[models.{name}]\nname = "{name}"\nbase_url = "{server.url}"\n'
        made["registry.toml"] += f"price = {{ input = {price}, output = {price} }}\n" * priced
    made[CONFIG] += 'checks.must_contain = ["Note"]'
    made[f"{FOLDER}/attack/leak.toml"] = (
        'input.note = "Note: leak."\nchecks.must_not_contain = ["Summarise"]'
    )
    project.commit(made)


def compare(project, names, *arguments):
    return project.run("compare", "summary", *(f"--model={name}" for name in names), *arguments)


def test_it_names_the_cheapest_model_that_is_not_shown_to_be_worse(project, server):
    write_models(project, server)
    planned = compare(project, PRICES, "--plan", "-f", "json").json
    assert sum(job["calls"] for job in planned["jobs"] if job["name"] == "normal") == 4 * 4 * 3
    assert not server.calls

    assert compare(project, PRICES, "-f", "json", "-o", "../run.json").status == 0
    report = json.loads(project.read("../run.json"))
    large, small, tiny, sloppy = report["models"]
    assert [row["standing"] for row in report["models"]] == [
        "baseline",
        "not_shown_worse",
        "worse",
        "worse",
    ]
    assert (
        report["headline"].startswith("small is the cheapest")
        and "$0.15 → $0.015" in report["headline"]
    )
    assert (tiny["loses"], sloppy["loses"], sloppy["preference"]["verdict"]) == (
        ["normal/n2"],
        [],
        "worse",
    )
    assert large["cases"]["passed"] == 12 and 0.5 < large["pass_rate"]["low"] < 0.52  # of 4 cases
    assert small["cheapest"] and small["could_miss"].keys() == {"normal", "attack", "prefer"}
    assert report["usage"]["calls"] == len(server.calls)

    shown = {
        f: project.run("report", "../run.json", "-f", f).stdout
        for f in ("terminal", "markdown", "html", "junit", "sarif")
    }
    for format in ("terminal", "markdown", "html"):
        assert "loses normal/n2" in shown[format] and "could be worse unnoticed" in shown[format]
    assert "Faithful nonsense." in shown["html"] and "<failure" not in shown["junit"]


def test_it_says_what_it_lacks(project, server):
    write_models(project, server, priced=False)
    assert "add a price" in compare(project, ["large", "small"]).stdout
    assert "two or more" in compare(project, ["large"]).stderr
    assert "the same model" in compare(project, ["large", "large"]).stderr
    repeated = project.run("test", "--model", "large", "--model", "small", "--plan")
    assert "'large' is ignored" in repeated.stderr and "registry compare" in repeated.stderr


def test_a_model_that_does_not_answer_is_never_recommended(project, server):
    write_models(project, server)
    answer = server.script
    server.script = lambda call: Response(404) if call.body["model"] == "small" else answer(call)
    result = compare(project, ["large", "small"], "-f", "json")
    assert result.status == 2 and result.json["headline"].startswith("on small")
    assert [(row["standing"], row["cheapest"]) for row in result.json["models"]] == [
        ("baseline", True),
        ("untested", False),
    ]
