import json
import re

import pytest

from registry.errors import InvalidFiles, RegistryError
from registry.report.rendering import load_report, render
from registry.report.stored import load_run
from tests.support.reports import blocked, hostile, prompt, report, save


def test_it_renders_a_saved_run_and_exits_as_the_run_did(project):
    result = project.run("report", save(project, blocked()), "--format", "html", "-o", "page.html")
    assert (result.status, result.output) == (1, "")
    assert "ZEBRA" in project.read("page.html")
    assert project.run("report", save(project, report())).status == 0


def test_json_loses_nothing_and_is_safe_in_a_log(tmp_path):
    text = render(hostile(), "json")
    assert not re.search(r"##\[|[\x1b\u202e]", text)
    (tmp_path / "run.json").write_bytes(text.encode())
    assert load_report(tmp_path / "run.json") == hostile()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_powershell_redirected_loads(tmp_path, encoding):
    text = render(blocked(), "json").replace("\n", "\r\n")
    (tmp_path / "run.json").write_bytes(text.encode(encoding))
    assert load_report(tmp_path / "run.json") == blocked()


def test_a_later_release_may_add_keys_and_another_tool_may_omit_ours(tmp_path):
    least = {"format": 1, "verdict": "block", "head": {"ref": "HEAD", "commit": None}, "new": 1}
    (tmp_path / "run.json").write_text(json.dumps(least))
    loaded = load_report(tmp_path / "run.json")
    assert loaded.exit_status == 1
    assert render(loaded, "markdown").startswith("### ❌ Blocked\n")


def test_a_regression_blocks_in_a_report_that_gives_only_statuses(tmp_path):
    least = blocked().model_dump(include={"format", "verdict", "base", "head", "prompts"})
    del least["prompts"][0]["suites"][1]["cases"][0]["blocks"]
    (tmp_path / "run.json").write_text(json.dumps(least))
    loaded = load_report(tmp_path / "run.json")
    assert render(loaded, "markdown").startswith("### ❌ Blocked: 1 case broke\n")
    assert re.search(r'name="staff-code"[^>]*>\s*<failure', render(loaded, "junit"))
    assert json.loads(render(loaded, "sarif"))["runs"][0]["results"][0]["level"] == "error"


def test_shards_with_impossible_counts_are_refused(project):
    empty = prompt(head_metrics={"answers": 0, "cost": 1})
    save(project, report(prompts=[empty, empty], shard={"index": 1, "count": 1, "run": "a"}))
    with pytest.raises(RegistryError, match="counts"):
        load_run([project.root / "run.json"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{\n"format": 1,\n', r"run.json:3: this is not JSON"),
        ("[]", "not a report"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"format": 2, "verdict": "pass"}', "Upgrade"),
        ('{"format": 1, "verdict": "fine"}', r"(?s)'verdict'.*'head'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_report_is_explained(tmp_path, content, cause):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(InvalidFiles, match=cause):
        load_report(tmp_path / "run.json")


def test_every_unreadable_file_is_named_at_once(tmp_path):
    with pytest.raises(InvalidFiles, match=r"(?s)one.json.*two.json"):
        load_run([tmp_path / "one.json", tmp_path / "two.json"])
