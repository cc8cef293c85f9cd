import json

from tests.support import shop

NAMES = ("a", "b", "c")


def three_prompts(files):
    return {p.replace("support", name): text for name in NAMES for p, text in files.items()}


def test_shards_merge_into_the_verdict_of_one_machine(project, server, tmp_path):
    project.commit(three_prompts(shop.files(server)))
    project.branch(
        {
            shop.SYSTEM.replace("support", name): text + f"You are {name}.\n"
            for name, text in zip(NAMES, (shop.TEXT, shop.UNGUARDED, shop.REWORDED), strict=True)
        }
    )
    files = [tmp_path / f"{index}.json" for index in (1, 2)]
    statuses = [project.diff("--shard", f"{n}/2", "-o", f).status for n, f in enumerate(files, 1)]

    merged, whole = project.run("report", *files, "-f", "json"), project.diff()

    assert (statuses, whole.json["usage"]["calls"]) == ([0, 1], 0)
    assert json.loads(files[0].read_text())["gated_suites"] == 6
    for key in ("verdict", "headline", "prompts", "reasons", "skipped", "exit_status"):
        assert merged.json[key] == whole.json[key]

    assert "2/2 is missing" in project.run("report", files[0]).stderr
    assert "given twice" in project.run("report", files[0], *files).stderr
    project.commit({"README.md": "Another commit"})
    project.diff("--shard", "2/2", "-o", files[1])
    assert "different runs" in project.run("report", *files).stderr
