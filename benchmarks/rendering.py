"""CPU time to render a large report in each format, beside the floor: parsing its JSON.

Run from the checkout: python -m benchmarks.rendering
"""

import json
import time
from functools import partial

from registry.report.rendering import render
from tests.support.reports import blocked, broken, case

FORMATS = ("terminal", "markdown", "json", "junit", "sarif", "html")


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    for name in FORMATS:
        render(blocked(), name)  # imports are not part of the measure
    print(f"{'cases':>8} {'json.loads':>10}", *(f"{name:>9}" for name in FORMATS))
    for size in (10_000, 100_000):
        report = blocked(*((case if n % 100 else broken)(f"case-{n}") for n in range(size)))
        floor = cpu_seconds(partial(json.loads, render(report, "json")))
        times = (cpu_seconds(partial(render, report, name)) for name in FORMATS)
        print(f"{size:>8,} {floor:>10.2f}", *(f"{seconds:>9.2f}" for seconds in times))


if __name__ == "__main__":
    main()
