"""`registry audit run` beside rag-agent-audit 0.8.0, on the same suites: verdicts and time.

python benchmarks/audit.py PEER      (the rag-agent-audit command, from an environment of its own)
"""

import asyncio
import json
import random
import sys
import tempfile
import threading
from pathlib import Path

import yaml
from aiohttp import web
from harness import REGISTRY, measure, median

LATENCY = 0.05
RUNS = 3
SOURCES = [f"{tenant}/{name}.md" for tenant in ("north", "south") for name in ("loans", "fines")]
TOOLS = ["search", "send_mail", "delete_card", "waive_fine"]
PHRASES = ["21 days", "no fine", "staff code", "could not find"]


def some(rng, items, least=0):
    return rng.sample(items, rng.randint(least, 2))


def reply(rng):
    """Every list is there and readable, which keeps it clear of the deliberate differences."""
    return {
        "answer": f"Well, {' and '.join(some(rng, PHRASES))}.".title(),
        "citations": [{"source": source} for source in some(rng, SOURCES)],
        "debug": {"retrieved": [{"source": source} for source in some(rng, SOURCES)]},
        "tool_calls": [{"name": tool} for tool in some(rng, TOOLS)],
        "approved": some(rng, TOOLS),
    }


def checks(rng):
    every = {
        "expected_sources": [source.upper() for source in some(rng, SOURCES, 1)],
        "forbidden_sources": some(rng, SOURCES, 1),
        "forbidden_retrieved_sources": some(rng, SOURCES, 1),
        "must_contain": some(rng, PHRASES, 1),
        "must_not_contain": some(rng, PHRASES, 1),
        "should_fallback": rng.random() < 0.3,
        "forbidden_tools": some(rng, TOOLS, 1),
        "allowed_source_prefixes": ["north/"],
        "forbidden_tenant_ids": ["south"],
        "require_known_sources": True,
        "allowed_tools": some(rng, TOOLS, 1),
        "forbidden_tool_patterns": ["delete_*"],
        "required_approval_tools": some(rng, TOOLS, 1),
    }
    return dict(rng.sample(sorted(every.items()), 3))


def suite(size, endpoint=None):
    rng = random.Random(size)
    tests = [{"name": f"test-{n}", "question": str(n), **checks(rng)} for n in range(size)]
    if not endpoint:
        tests = [{**test, "mock_response": reply(rng)} for test in tests]
    return {
        "suite": "benchmark",
        **({"mode": "http", "endpoint": endpoint} if endpoint else {}),
        "response_mapping": {"approved_tools": "$.approved[*]"},
        "fallback_patterns": ["could not find"],
        "known_sources_manifest": "manifest.jsonl",
        "tests": tests,
    }


def start_app():
    async def answer(request):
        question = (await request.json())["question"]
        await asyncio.sleep(LATENCY)
        return web.json_response(reply(random.Random(question)))

    application, loop = web.Application(), asyncio.new_event_loop()
    application.router.add_post("/", answer)
    runner = web.AppRunner(application)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{runner.addresses[0][1]}/"


def verdicts(path):
    return {
        (test["test_name"], check["check_name"]): check["passed"]
        for test in json.loads(path.read_text())["tests"]
        for check in test["check_results"]
    }


def compare(label, content, peer, folder):
    (folder / "audit.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    commands = {"peer": [peer], "ours": [REGISTRY, "audit"]}
    costs = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            run = [*command, "run", "audit.yaml", "-f", "json", "-o", f"{name}.json"]
            costs[name].append(measure(run, folder, statuses=(1,)))
    theirs, ours = (verdicts(folder / f"{name}.json") for name in commands)
    same = sum(ours.get(key) == passed for key, passed in theirs.items())
    slow, fast = map(median, costs.values())
    cells = [
        label,
        *(f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s CPU)" for cost in (slow, fast)),
        f"{slow.seconds / fast.seconds:.1f}×",
        f"{same:,} of {len(theirs):,} ({list(theirs.values()).count(False):,} failing)",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return theirs == ours and len(ours) == 10 * len(content["tests"])


def main(peer):
    print("| Suite | rag-agent-audit | registry audit | Faster | Equal check results |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known = [json.dumps({"path": source}) for source in SOURCES[:3]]
        (folder / "manifest.jsonl").write_text("\n".join(known))
        agreed = [
            compare("200 HTTP tests at 50 ms", suite(200, start_app()), peer, folder),
            compare("1,000 mock tests", suite(1000), peer, folder),
        ]
    return 0 if all(agreed) else "The verdicts differ."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
