"""How cost grows with the repository and with the cases. Usage: python -m benchmarks.scale

The smallest size of each table is the floor that the larger ones are read against.
"""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import REGISTRY, loopback_model, measure, median, write_files

CASE = '[input]\nquestion = "Q{}"\n[checks]\nmust_contain = ["ok"]'
HEADER = "| {} | Time | CPU | Peak memory |\n| --- | --- | --- | --- |"


def settings(url: str) -> dict[str, str]:
    model = f'[models.default]\nname = "m"\nbase_url = "{url}"\nconcurrency = 32'
    return {"registry.toml": f"{model}\n[gate]\nmax_calls = 1000000"}


def prompt(number: int) -> dict[str, str]:
    folder = f"data/team-{number % 50}/prompts/p{number}"
    return {
        f"{folder}/prompt.toml": f'description = "Prompt {number}"',
        f"{folder}/versions/01/system-prompt.jinja": f"You staff desk {number}.",
        f"{folder}/versions/01/user-prompt.jinja": f"{{{{ question }}}} (desk {number})",
    }


def commit(root: Path) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for arguments in (["add", "-A"], [*identity, "-c", "gc.auto=0", "commit", "-qm", "Change"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def one_change_among(prompts: int, root: Path, url: str) -> str:
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    write_files(root, settings(url))
    for number in range(prompts):
        folder = f"data/team-{number % 50}/prompts/p{number}/normal"
        cases = {f"{folder}/{n}.toml": CASE.format(f"{number}.{n}") for n in range(3)}
        write_files(root, prompt(number) | cases)
    commit(root)
    subprocess.run(["git", "gc", "-q"], cwd=root, check=True)  # as a clone arrives: packed
    write_files(root, {"data/team-1/prompts/p1/versions/01/system-prompt.jinja": "Be kind."})
    commit(root)
    command = [REGISTRY, "diff", "HEAD~..HEAD", "--no-cache"]
    return median([measure(command, root) for _ in range(7)]).cells()


def one_prompt_with(cases: int, root: Path, url: str) -> str:
    write_files(root, settings(url) | prompt(0))
    (suite := root / "data/team-0/prompts/p0/normal").mkdir()
    with (suite / "cases.csv").open("w") as sheet:
        sheet.write("id,input.question,checks.must_contain\n")
        sheet.writelines(f"c{n},Question {n},ok\n" for n in range(cases))
    return measure([REGISTRY, "test"], root, REGISTRY_CACHE_DIR=str(root / "cache")).cells()


def main() -> None:
    tables = {
        "diff of one prompt among": (one_change_among, (5, 5000)),
        "test, cases in one CSV file": (one_prompt_with, (1000, 10_000, 100_000)),
    }
    with loopback_model(latency=0) as url:
        for title, (run, sizes) in tables.items():
            print(HEADER.format(title))
            for size in sizes:
                with tempfile.TemporaryDirectory() as folder:
                    print(f"| {size:,} | {run(size, Path(folder), url)} |", flush=True)
            print()


if __name__ == "__main__":
    main()
