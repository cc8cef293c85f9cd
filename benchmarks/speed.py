"""`registry test` beside a bare client, bare litellm and Inspect AI, and its start-up.

Usage: python -m benchmarks.speed [--inspect PATH] [--rounds N]

PATH is the `inspect` command of an environment that holds inspect-ai and openai.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import REGISTRY, Cost, loopback_model, measure, median, write_files

CASES, CONCURRENCY, LATENCY, ROUNDS = 1000, 32, 0.05, 5
SYSTEM = "You answer the customers of a shop."

FLOOR = f"""
import asyncio, sys, aiohttp

async def main():
    numbers = iter(range({CASES}))
    async with aiohttp.ClientSession() as session:
        async def work():
            for n in numbers:
                turns = dict(system={SYSTEM!r}, user=f"Q{{n}}")
                messages = [dict(role=role, content=text) for role, text in turns.items()]
                url, body = sys.argv[1] + "/chat/completions", dict(model="m", messages=messages)
                async with session.post(url, json=body) as reply:
                    assert "ok" in (await reply.json())["choices"][0]["message"]["content"]
        await asyncio.gather(*(work() for _ in range({CONCURRENCY})))

asyncio.run(main())
"""
CLAUDE = "anthropic/claude-haiku-4-5"
LITELLM = f"""
import asyncio, sys, litellm

async def main():
    numbers = iter(range({CASES}))
    async def work():
        for n in numbers:
            turns = dict(system={SYSTEM!r}, user=f"Q{{n}}")
            messages = [dict(role=role, content=text) for role, text in turns.items()]
            reply = await litellm.acompletion({CLAUDE!r}, messages, api_base=sys.argv[1])
            assert "ok" in reply.choices[0].message.content
    await asyncio.gather(*(work() for _ in range({CONCURRENCY})))

asyncio.run(main())
"""
OFFLINE = {  # or litellm fetches its tables from GitHub
    "ANTHROPIC_API_KEY": "unused-key",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
INSPECT = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message

@task
def shop():
    samples = [Sample(input=f"Q{{n}}", target="ok") for n in range({CASES})]
    solver = [system_message({SYSTEM!r}), generate(cache=True)]
    return Task(samples, solver=solver, scorer=includes())
"""


def workload(url: str) -> dict[str, str]:
    model = f'name = "m"\nbase_url = "{url}"\nconcurrency = {CONCURRENCY}'
    claude = (
        f'name = "{CLAUDE}"\nprovider = {{ api_base = "{url.removesuffix("/v1")}" }}\n'
        f"concurrency = {CONCURRENCY}"
    )
    case = '[input]\nquestion = "Q{}"\n[checks]\nmust_contain = ["ok"]'
    return {
        "floor.py": FLOOR,
        "bare_litellm.py": LITELLM,
        "shop.py": INSPECT,
        "registry.toml": f"[models.default]\n{model}\n[models.claude]\n{claude}",
        "data/prompts/shop/system-prompt.jinja": SYSTEM,
        "data/prompts/shop/user-prompt.jinja": "{{ question }}",
        **{f"data/prompts/shop/normal/{n}.toml": case.format(n) for n in range(CASES)},
    }


def one_round(root: Path, url: str, inspect: Path | None) -> dict[str, Cost]:
    costs = {"Bare aiohttp client": measure([sys.executable, "floor.py", url], root)}
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "cached"):
            costs[f"registry test, {state}"] = measure(
                [REGISTRY, "test"], root, REGISTRY_CACHE_DIR=cache
            )
        bare = [sys.executable, "bare_litellm.py", url.removesuffix("/v1")]
        costs["Bare litellm"] = measure(bare, root, **OFFLINE)
        for state in ("cold", "cached"):
            costs[f"registry test through litellm, {state}"] = measure(
                [REGISTRY, "test", "--model", "claude"], root, REGISTRY_CACHE_DIR=cache, **OFFLINE
            )
        for state in ("cold", "cached") if inspect else ():
            costs[f"Inspect AI, {state}"] = measure(
                [inspect, "eval", "shop.py", "--model", "openai-api/shop/m", "--display", "none"],
                root,
                SHOP_BASE_URL=url,
                SHOP_API_KEY="unused",
                INSPECT_CACHE_DIR=cache,
                INSPECT_EVAL_MAX_CONNECTIONS=str(CONCURRENCY),
            )
    return costs


def main(inspect: Path | None, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder, loopback_model(LATENCY) as url:
        root = Path(folder)
        write_files(root, workload(url))
        rounds = [one_round(root, url, inspect) for _ in range(count)]
        print(f"| {CASES:,} cases | Time | CPU | Peak memory |\n| --- | --- | --- | --- |")
        for name in rounds[0]:
            print(f"| {name} | {median([costs[name] for costs in rounds]).cells()} |")
        for command in ([sys.executable, "-c", "import argparse, json, re"], [REGISTRY, "--help"]):
            start = median([measure(command, root) for _ in range(40)])
            print(f"{command[-1]}: {start.seconds * 1000:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=Path, metavar="PATH")
    parser.add_argument("--rounds", type=int, default=ROUNDS, metavar="N")
    arguments = parser.parse_args()
    main(arguments.inspect, arguments.rounds)
