import json

from registry.report.annotations import to_annotations, to_sarif
from registry.report.shape import (
    CaseReport,
    Cause,
    Finding,
    PromptReport,
    Report,
    Revision,
    SuiteReport,
)


def broken(number, line):
    cause = Cause(path="p.jinja", line=line)
    return CaseReport(id=f"c{number}", status="regressed", blocks=True, cause=cause)


CASES = [*(broken(n, 1) for n in range(30)), broken(30, 2)]
SUITE = SuiteReport(name="normal", verdict="block", cases=CASES, dropped=True)
REPORT = Report(
    verdict="block",
    head=Revision(ref="HEAD", commit=None),
    prompts=[PromptReport(id="p", path="data/prompts/p", suites=[SUITE])],
    findings=[
        Finding(rule="r", severity=level, path="f.md", line=line, message="m")
        for level in ("error", "warning")
        for line in range(1, 30)
    ],
)


def test_ten_of_each_level_are_written_with_every_cause_first():
    lines = to_annotations(REPORT).splitlines()

    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10
    assert lines[0].startswith("::error file=p.jinja,line=1,") and "29 more" in lines[0]
    assert lines[1].startswith("::error file=p.jinja,line=2,")


def test_sarif_has_what_github_code_scanning_requires():
    (run,) = json.loads(to_sarif(REPORT))["runs"]

    for rule in run["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    hashes = {result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}
    assert len(hashes) == len(run["results"])
    places = {
        r["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for r in run["results"]
    }
    assert places == {"p.jinja", "f.md", "registry.toml"}
