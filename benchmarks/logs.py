"""Memory and time of `registry import`. Usage: python -m benchmarks.logs [ROWS]

The floor is a process that only parses each line as JSON.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

WORDS = [f"{a}{b}{c}" for a in "bcdfghklmnprst" for b in ("an", "el", "or", "is") for c in "dknrst"]
SYSTEM = "Sort the ticket into a queue. " * 40


def measured(command: list[str], folder: Path) -> str:
    child = subprocess.Popen([sys.executable, *command], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1024:.0f}"


def main(rows: int) -> None:
    print("| Rows | Import, CPU s | MiB | Floor, CPU s | MiB |\n| --- | --- | --- | --- | --- |")
    for count in (rows // 10, rows):
        with tempfile.TemporaryDirectory() as name:
            folder, rng = Path(name), Random(0)
            prompt = folder / "data/prompts/sort"
            prompt.mkdir(parents=True)
            (prompt / "system-prompt.jinja").write_text(SYSTEM)
            (prompt / "user-prompt.jinja").write_text("Ticket: {{ ticket }}")
            with open(folder / "log.jsonl", "w") as log:
                for number in range(count):
                    ticket = " ".join(rng.choices(WORDS, k=100))
                    answer = {"queue": rng.choice(WORDS[:5]), "id": number, "why": ticket[:99]}
                    turns = {
                        "system": SYSTEM,
                        "user": f"Ticket: {ticket}",
                        "assistant": json.dumps(answer),
                    }
                    messages = [{"role": role, "content": text} for role, text in turns.items()]
                    print(json.dumps({"messages": messages}), file=log)
            ours = measured(["-m", "registry", "import", "log.jsonl", "--prompt", "sort"], folder)
            floor = measured(
                ["-c", "import json\nfor l in open('log.jsonl'): json.loads(l)"], folder
            )
            print(f"| {count:,} | {ours} | {floor} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
