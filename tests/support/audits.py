"""Audit suites as data, and the verdicts in their reports."""

import yaml

from tests.support.server import Response


def suite(*tests, **settings):
    """YAML for a suite. A test gets a name and a question unless it has them."""
    filled = [{"name": f"t{n}", "question": f"q{n}", **test} for n, test in enumerate(tests)]
    return yaml.safe_dump({"suite": "desk", **settings, "tests": filled}, sort_keys=False)


def http_suite(server, *tests, **settings):
    return suite(*tests, **{"mode": "http", "endpoint": f"{server.origin}/chat", **settings})


def audit(project, text, *arguments, **options):
    project.write({"audit.yaml": text})
    return project.run("audit", "run", "audit.yaml", "-f", "json", *arguments, **options)


def failures(result):
    """By test: the message of each failed check, or the test's error."""
    return {
        test["test_name"]: test["error"]
        or {c["check_name"]: c["message"] for c in test["check_results"] if not c["passed"]}
        for test in result.json["tests"]
        if not test["passed"]
    }


def says(answer, **more):
    return Response(body={"answer": answer, **more})


def stream(text):
    return Response(body=text.encode(), headers={"Content-Type": "text/event-stream"})
