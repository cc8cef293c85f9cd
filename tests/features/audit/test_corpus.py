import json

from registry.features.audit.suites import load_audit

FILES = ["top.md", "north/a b.MD", "north/a-b.md", "north/API_KEY.txt", "south/日本/${HOME}.pdf"]


def test_from_a_folder_to_a_suite(project):
    skipped = ["north/x.py", "node_modules/x.md", "south/drafts/x.md"]
    project.write({f"docs/{name}": "12345" for name in FILES + skipped})
    scan = ("audit", "corpus", "scan", "docs", "--exclude-dir", "drafts")
    project.run(*scan, "--tenant-from-path", "0", "-o", "m.jsonl")
    rows = {row["path"]: row for row in map(json.loads, project.read("m.jsonl").splitlines())}
    assert sorted(rows) == sorted(FILES)
    assert rows["north/a b.MD"] == {
        "path": "north/a b.MD",
        "size_bytes": 5,
        "extension": ".md",
        "tenant_id": "north",
    }
    assert rows["top.md"]["tenant_id"] is None
    few = project.run(*scan, "--include-ext", ".PY, pdf", "--max-files", "1")
    assert json.loads(few.stdout)["path"] == "north/x.py"

    stats = project.run("audit", "corpus", "stats", "m.jsonl").stdout
    assert "Total files: 5" in stats and "Risky file names:\n  north/API_KEY.txt" in stats

    generate = ("audit", "corpus", "generate-tests", "m.jsonl", "-o", "a.yaml")
    project.run(*generate, "--tenant-prefix-format", "kb/{tenant_id}/")
    tests = {test.name: test for test in load_audit(project.root / "a.yaml").file.tests}
    assert tests["source-coverage-north-a-b-md-2"].expected_sources == ["north/a-b.md"]
    assert tests["source-coverage-south-home-pdf"].expected_sources == [FILES[-1]]
    assert tests["risky-source-api-key"].should_fallback
    assert tests["tenant-prefix-south"].allowed_source_prefixes == ["kb/south/"]


def test_refusals(project):
    project.write(
        {"bad.jsonl": '{"path": "a"}\n{"path": \n{"path": "b"}\n{"size_bytes": 1}\n', "none": ""}
    )
    result = project.run("audit", "corpus", "stats", "bad.jsonl")
    places = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert (result.status, places) == (2, ["bad.jsonl:2", "bad.jsonl:4"])
    assert project.run("audit", "corpus", "scan", "absent").status == 2
    assert project.run("audit", "corpus", "generate-tests", "absent").status == 2
    assert project.run("audit", "corpus", "generate-tests", "none").status == 1
