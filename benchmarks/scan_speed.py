"""`registry scan` beside detect-secrets and beside Python's own start, and on one long line.

    python -m benchmarks.scan_speed --peer PATH/TO/detect-secrets [FOLDER]

FOLDER holds Markdown and Jinja prompts, which are copied in turn until there are enough files.
Without it, the sample prompts in data/ are used.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import REGISTRY, Cost, measure, median

SCAN = [REGISTRY, "scan"]
FLOOR = [sys.executable, "-c", "import argparse, json, re"]
MB = 1_000_000
DATA = Path(__file__).parent.parent / "data"


def samples(folder: Path) -> Path:
    """The sample prompts as they are, and joined into Markdown files of a real prompt's 4 kB."""
    folder.mkdir()
    texts = [file.read_text(encoding="utf-8") for file in sorted(DATA.rglob("system-prompt.jinja"))]
    for number, text in enumerate(texts):
        joined = "\n".join(random.Random(number).sample(texts, 5))
        (folder / f"{number}.jinja").write_text(text, encoding="utf-8")
        (folder / f"{number}.md").write_text(joined, encoding="utf-8")
    return folder


def in_turns(commands: list[list[str]], folder: Path, runs: int) -> list[Cost]:
    """Each command's median cost. They take turns, so that noise reaches all alike."""
    rounds = [[measure(command, folder, (0, 1)) for command in commands] for _ in range(runs)]
    return [median(costs) for costs in zip(*rounds, strict=True)]


def compare(label: str, sources: list[Path], count: int, peer: str, folder: Path) -> None:
    names = []
    for number, source in zip(range(count), itertools.cycle(sources)):
        names.append(f"{number}{''.join(source.suffixes)}")
        shutil.copy(source, folder / names[-1])
    size = sum((folder / name).stat().st_size for name in names)
    commands = [[*SCAN, *names], [peer, "scan", "--no-verify", *names], FLOOR]
    ours, theirs, floor = in_turns(commands, folder, runs=11 if count < 100 else 1)
    for index, clock in enumerate(("wall", "CPU")):
        print(
            f"{count} {label} ({size / 1000:.0f} kB), {clock}: {ours[index] * 1000:.0f} ms; "
            f"detect-secrets {theirs[index] * 1000:.0f} ms ({theirs[index] / ours[index]:.1f}x); "
            f"{ours[index] / floor[index]:.1f} starts of Python"
        )


def long_lines(sources: list[Path], folder: Path) -> None:
    words = " ".join(source.read_text(encoding="utf-8") for source in sources).split()
    drawn = " ".join(random.Random(0).choices(words, k=MB))
    units = {"prompts' words": drawn, "one letter": "a", "password is": "password is ", "1 ": "1 "}
    for label, unit in units.items():
        for size in (1, 5):
            (folder / f"{size}.md").write_text(
                (unit * (5 * MB // len(unit) + 1))[: size * MB], "utf-8"
            )
        short, long = in_turns([[*SCAN, "1.md"], [*SCAN, "5.md"]], folder, runs=1)
        print(f"one line of {label!r}, CPU: 1 MB {short[1]:.2f} s, 5 MB {long[1]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peer", default="detect-secrets")
    parser.add_argument("--many", type=int, default=5000, help="files in the largest run")
    arguments = parser.parse_args()
    peer = shutil.which(arguments.peer) or parser.error(f"{arguments.peer} is not a program")
    peer = str(Path(peer).absolute())  # it runs in another folder
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or samples(Path(scratch, "samples"))
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        random.Random(0).shuffle(files)
        markdown = [file for file in files if file.suffix == ".md"]
        jinja = [file for file in files if file.suffix in (".jinja", ".jinja2", ".j2")]
        typical = sorted(markdown, key=lambda file: file.stat().st_size)[len(markdown) // 2]
        for label, sources, count in (
            ("Markdown file", [typical], 1),
            ("Markdown files", markdown, 20),
            ("Jinja file", jinja, 1),
            ("Jinja files", jinja, 20),
            ("files of all kinds", files, arguments.many),
        ):
            compare(label, sources, count, peer, Path(scratch))
        long_lines(markdown, Path(scratch))


if __name__ == "__main__":
    main()
