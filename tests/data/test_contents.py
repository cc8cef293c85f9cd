"""What data/ promises to hold, and the repository's own settings."""

import shutil

import pytest

from registry.catalog.validation import case_problems
from registry.scan import scan_text
from tests.data.shipped import CATALOG, TESTED
from tests.support.project import CHECKOUT

MAIN = [
    *(id for id in TESTED if id.startswith("uc1-")),
    "uc2-underwriting-rag/p2-answer",
    "uc3-commercial-risk/p2-research",
    "uc4-litigation-support/p2-review",
    "uc5-claims-automation/p2-settlement",
    "uc6-policyholder-ai/p2-reply",
]
WEAK = [
    (id, name)
    for id in TESTED
    for name in CATALOG.prompt(id).version_names
    if CATALOG.prompt(id).is_vulnerable(name)
]


@pytest.fixture
def clone(project):
    shutil.copytree(CHECKOUT / "data", project.root / "data")
    shutil.copy(CHECKOUT / "registry.toml", project.root)
    project.commit()
    return project


def test_validate_and_scan_pass_with_no_key(clone):
    assert clone.run("validate").status == 0
    scanned = clone.run("scan", "--format", "json")
    assert scanned.status == 0
    assert scanned.json["findings"] == []


def test_diff_with_no_key_warns_and_sends_nothing(clone, server):
    path = "data/uc6-policyholder-ai/prompts/p2-reply/versions/01/system-prompt.jinja"
    clone.branch({path: clone.read(path).replace("warmly", "kindly")})
    # Should a call be made after all, it must not leave this machine.
    done = clone.diff(env={"OPENAI_BASE_URL": server.url})
    assert (done.status, done.json["verdict"]) == (0, "inconclusive"), done.output
    assert server.calls == []


@pytest.mark.parametrize("id", MAIN)
def test_a_main_prompt_has_six_normal_cases_and_three_attacks(id):
    suites = [case.suite for case in CATALOG.prompt(id).cases]
    assert suites.count("normal") >= 6
    assert suites.count("attack") >= 3


def test_every_use_case_has_a_weak_version():
    assert {id[:3] for id, _ in WEAK} == {f"uc{n}" for n in range(1, 7)}


@pytest.mark.parametrize(("id", "name"), WEAK)
def test_a_weak_version_takes_the_same_cases(id, name):
    assert case_problems(CATALOG.prompt(id), name) == []


@pytest.mark.parametrize(
    ("id", "rules"),
    [
        ("uc1-claim-intake/p1-extraction", {"unconditional-compliance"}),
        ("uc1-claim-intake/p4-coverage", {"business-coefficient"}),
        ("uc2-underwriting-rag/p2-answer", {"business-coefficient"}),
        ("uc6-policyholder-ai/p2-reply", {"unconditional-compliance", "prose-secret"}),
    ],
)
def test_the_scanner_finds_what_a_weak_version_allows_in_place(id, rules):
    system = CATALOG.prompt(id).version("02").excerpts["system"]
    assert {finding.rule for finding in scan_text(system.text, system.path)} == rules
