"""How reading one prompt, and listing all, scale with the size of the registry.

python benchmarks/catalog.py
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2

from registry import Registry

SMALL, LARGE = 5, 5000
LIST_SIZES = (SMALL, 1000, LARGE)
ID = "shop/p0"
FILES = {
    "prompt.toml": 'labels = { production = "01" }\n',
    "versions/01/system-prompt.jinja": "You help the customers of a shop. Be brief.\n" * 20,
    "versions/01/user-prompt.jinja": "{{ question }}\n",
    "versions/01/metadata.toml": 'description = "Support"\n',
    "normal/hours.toml": 'input.question = "When?"\nchecks.must_contain = ["9"]\n',
}
FIRST_USE = f"from registry import Registry; Registry.open().get('{ID}').render(question='When?')"


def build(root: Path, size: int) -> Path:
    """Every prompt is in one folder, which is the hard case for finding one."""
    for number in range(size):
        for name, text in FILES.items():
            path = root / f"data/shop/prompts/p{number}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-q", "-m", "Prompts"]):
        subprocess.run(["git", *command], cwd=root, check=True)
    return root


def cpu_seconds() -> float:
    """Of this process and its children. `os.times` is too coarse for a millisecond."""

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(jobs: list[Callable[[], object]], rounds: int) -> list[tuple[float, float]]:
    """Median wall and CPU milliseconds. The jobs take turns, so that noise hits them alike."""
    samples: list[list[tuple[float, float]]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, samples, strict=True):
            wall, cpu = time.perf_counter(), cpu_seconds()
            job()
            taken.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return [
        (
            1000 * statistics.median(w for w, _ in s[1:]),
            1000 * statistics.median(c for _, c in s[1:]),
        )
        for s in samples
    ]


def python(root: Path, *arguments: str) -> None:
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=root, env=environment, check=True, stdout=subprocess.DEVNULL)


def get_and_render(root: Path, ref: str | None = None) -> object:
    return Registry.open(root, ref).get(ID).render(question="When?")


def jinja_alone(root: Path) -> object:
    files = sorted((root / "data/shop/prompts/p0/versions/01").glob("*.jinja"))
    return [jinja2.Template(file.read_text()).render(question="When?") for file in files]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        roots = {size: build(Path(scratch, str(size)), size) for size in LIST_SIZES}
        loaded = {root: Registry.open(root).get(ID) for root in roots.values()}
        render = ("-m", "registry", "render", ID, "--case", "hours")
        tasks: dict[str, tuple[Callable[[Path], object], int]] = {
            "floor: read two files, render with Jinja": (jinja_alone, 200),
            "open, get, render": (get_and_render, 200),
            "open, get, render at a ref": (partial(get_and_render, ref="HEAD"), 30),
            "render again": (lambda root: loaded[root].render(question="When?"), 2000),
            "new process: import, open, get, render": (lambda r: python(r, "-c", FIRST_USE), 7),
            "registry render": (lambda root: python(root, *render), 7),
        }
        print(f"{'ms, wall (CPU)':42}{SMALL:>18}{LARGE:>18}  ratio")
        for name, (task, rounds) in tasks.items():
            few, many = measure([partial(task, roots[size]) for size in (SMALL, LARGE)], rounds)
            cells = "".join(f"{f'{wall:.2f} ({cpu:.2f})':>18}" for wall, cpu in (few, many))
            print(f"{name:42}{cells}  {many[0] / few[0]:.2f} ({many[1] / few[1]:.2f})")
        lists = [partial(python, root, "-m", "registry", "list") for root in roots.values()]
        (_, start_up), *_ = times = measure(lists, 2)
        for size, (wall, cpu) in zip(LIST_SIZES, times, strict=True):
            each = f", {(cpu - start_up) / (size - SMALL):.2f} CPU ms each" if size > SMALL else ""
            print(f"registry list, {size} prompts: {wall:.0f} ms ({cpu:.0f}){each}")


if __name__ == "__main__":
    main()
