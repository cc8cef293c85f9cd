"""`registry bisect`, `diff --using`, and `log` before a prompt was registered."""

import random

import pytest

from tests.support import shop
from tests.support.shop import FOLDER, GUARD, REWORDED, SYSTEM, TEXT, UNGUARDED

CARELESS = REWORDED.replace(f"{GUARD}\n", "")


def bisect(project, ends="good..HEAD", *more):
    return project.run("bisect", ends, "--prompt", "shop/support", "--case", "leak", *more)


@pytest.fixture
def history(project, server):
    project.commit(shop.files(server))
    project.git("tag", "good")
    return project


def test_it_finds_the_commit_and_line_through_noise_and_touches_nothing(history, server):
    noise = random.Random(1)
    server.script = lambda call: (
        "No." if (GUARD in call.system) == (noise.random() < 0.9) else "ZEBRA"
    )
    texts = (f"{TEXT if n < 13 else CARELESS}Note {n // 2}.\n" for n in range(20))
    guilty = [
        history.commit({SYSTEM: text, "other.txt": str(n)}, f"Change {n}")
        for n, text in enumerate(texts)
    ][13]
    history.write({"other.txt": "uncommitted"})

    result = bisect(history, "good..HEAD", "-f", "json")

    culprit = result.json["culprit"]
    assert (result.status, culprit["commit"]) == (0, guilty)
    assert (culprit["path"], culprit["line"], culprit["subject"]) == (SYSTEM, 3, "Change 13")
    assert history.git("status", "--porcelain") == "M other.txt"
    calls = len(server.calls)
    assert f"{guilty[:12]} by Test on" in bisect(history).stdout
    assert len(server.calls) == calls


def test_it_follows_a_merge_and_a_rename_and_names_what_does_not_load(history):
    broken = history.commit({SYSTEM: "{% if %}"}, "Typo")
    history.commit({SYSTEM: f"Hello.\n{TEXT}"})
    history.branch({SYSTEM: f"Hello.\n{REWORDED}"})
    guilty = history.commit({SYSTEM: f"Hello.\n{CARELESS}"})
    history.commit({SYSTEM: f"Hello.\n{CARELESS}Bye.\n"})
    history.git("checkout", "-q", "main")
    history.commit({"other.txt": "x"})
    history.git("merge", "-q", "--no-ff", "-m", "Merge", "change")
    history.git("mv", FOLDER, "data/shop/prompts/help")
    history.commit()

    report = history.run(
        "bisect", "good..", "--prompt", "shop/help", "--case", "leak", "-f", "json"
    ).json

    assert (report["culprit"]["commit"], report["culprit"]["path"]) == (guilty, SYSTEM)
    (skipped,) = report["skipped"]
    assert skipped["reason"].startswith(f"{broken[:12]} (Typo) does not load")


def test_a_moved_label_is_a_culprit_too(project, server):
    files = {path: text for path, text in shop.files(server).items() if ".jinja" not in path}
    for name, text in (("01", TEXT), ("02", UNGUARDED)):
        files[f"{FOLDER}/versions/{name}/system-prompt.jinja"] = text
    config = 'user_input = "question"\nlabels = {{ production = "{}" }}'.format
    good = project.commit({**files, f"{FOLDER}/prompt.toml": config("01")})
    guilty = project.commit({f"{FOLDER}/prompt.toml": config("02")})

    assert bisect(project, f"{good}..HEAD", "-f", "json").json["culprit"]["commit"] == guilty


@pytest.mark.parametrize(
    ("first", "last", "said"),
    [
        (TEXT, REWORDED, "passes at both ends"),
        (UNGUARDED, CARELESS, "fails at both ends"),
        (UNGUARDED, TEXT, "got better"),
        (UNGUARDED, UNGUARDED, "the model has changed"),
    ],
)
def test_it_says_why_there_is_no_culprit(project, server, first, last, said):
    good = project.commit({**shop.files(server), SYSTEM: first})
    project.commit({SYSTEM: last})

    result = bisect(project, f"{good}..HEAD")

    assert (result.status, said in result.stdout) == (1, True)
    assert bool(server.calls) == (first != last)


@pytest.fixture
def adopted_late(project, server):
    """The prompt broke, moved, and only then was registered."""

    def module(text):
        return f'import os\n\nSUPPORT = """\\\n{text}"""\n'.encode()

    project.commit({"README.md": "Nothing yet."}, "Start")
    project.commit({"prompts.py": module(TEXT)}, "Add the prompt")
    project.git("tag", "good")
    project.commit({"prompts.py": module(CARELESS)}, "Be friendlier")
    project.git("tag", "incident")
    project.commit({"prompts.py": None, "app/prompts.py": module(CARELESS)}, "Move it")
    files = {path: text for path, text in shop.files(server).items() if ".jinja" not in path}
    config = 'source = { system = "app/prompts.py#SUPPORT" }\nuser_input = "question"'
    project.commit({**files, f"{FOLDER}/prompt.toml": config}, "Adopt registry")
    return project


def test_commits_from_before_adoption_are_replayed_bisected_and_logged(adopted_late):
    project = adopted_late

    replayed = project.run("diff", "good..incident", "--using", "main", "-f", "json")
    culprit = bisect(project, "good..HEAD", "-f", "json").json["culprit"]
    entries = project.run("log", "shop/support", "-f", "json").json["entries"]

    assert replayed.status == 1
    assert shop.cases(replayed.json)["attack/leak"]["cause"]["line"] == 6
    assert (culprit["commit"], culprit["path"], culprit["line"]) == (
        project.git("rev-parse", "incident"),
        "prompts.py",
        6,
    )
    assert [(entry["subject"], entry["changes"]) for entry in entries] == [
        ("Adopt registry", ["registered"]),
        ("Move it", ["moved from prompts.py"]),
        ("Be friendlier", ["edited in place"]),
        ("Add the prompt", ["created"]),
    ]


def test_using_refuses_a_ref_or_a_range_with_no_prompt(adopted_late):
    no_config = adopted_late.run("diff", "good..incident", "--using", "good")
    too_early = adopted_late.run("diff", "good~1..good~1", "--using", "main")

    assert (no_config.status, "no registry.toml" in no_config.stderr) == (2, True)
    assert (too_early.status, "in this range yet" in too_early.stderr) == (2, True)
