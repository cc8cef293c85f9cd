import argparse
import sys
from pathlib import Path

from registry import atomic
from registry.catalog.catalog import Catalog
from registry.cli import options, reporting
from registry.cli.audit_options import count
from registry.engine.pipeline import evaluate
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.features.explore.command import Exploration, Given, prepare, propose_dimensions
from registry.features.explore.dashboard import Dashboard
from registry.features.explore.dimensions import FOLDER, dimension_names, load_dimension
from registry.features.explore.spec import ExploreOptions
from registry.models.cache_upkeep import EXPLORE_FOLDER
from registry.report.blocks import Table
from registry.report.rendering import render, render_blocks
from registry.report.shape import Report

_TARGETS = "a prompt's ID, FILE.py:FUNCTION, a verify.yaml or an audit's suite"


def configure(parser: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, metavar: str, help: str) -> None:
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=help)

    add = parser.add_argument
    add("target", nargs="?", metavar="TARGET", help=f"{_TARGETS} (default: a wizard)")
    add("--trials", type=options.positive, metavar="N", help="(default: 300)")
    add("--seed", type=count, metavar="N", help="of the points and mutations (default: 0)")
    add("--threshold", type=_share, metavar="P", help="the pass rate that is safe (default: 0.95)")
    repeatable("--dimension", "NAME", "mutate along this; repeatable, or with commas")
    repeatable("--rule", "TEXT", "have the judge hold answers to this; repeatable")
    repeatable("--case", "ID", "start from this case only; repeatable")
    repeatable("--input", "TEXT", "for a function: start from this text; repeatable")
    add("--cases", type=Path, metavar="FOLDER", help="start from the cases in FOLDER/normal")
    add("--timeout", type=_seconds, metavar="SECONDS", help="for a function's call (default: 60)")
    add("--open", action="store_true", help="open the page in a browser")
    add("--save", action="store_true", help="write the mildest failing inputs as cases")
    add("--propose", action="store_true", help="have the mutator write dimension files, and stop")
    add("--list-dimensions", action="store_true", help="list every dimension, and stop")
    reporting.add_common(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    if arguments.list_dimensions:
        return _list(Catalog.of_work_tree(location), arguments)
    if arguments.target is None:
        if not sys.stdin.isatty():
            raise RegistryError(f"Name what to explore: {_TARGETS}.")
        from registry.features.explore.wizard import interview

        if (target := interview(location)) is None:
            return 0
        arguments.target = target
    dashboard = Dashboard()
    names = (name.strip() for listed in arguments.dimension for name in listed.split(","))
    chosen = ExploreOptions(
        **vars(reporting.common_options(arguments, stages=["explore"]))
        | {"trials": arguments.trials, "seed": arguments.seed, "cases": arguments.case},
        dimensions=list(filter(None, names)),
        rules=arguments.rule,
        threshold=arguments.threshold,
        watch=dashboard.watch,
    )
    given = Given(arguments.input, arguments.cases, arguments.timeout)
    exploration = prepare(location, arguments.target, chosen, given)
    if arguments.propose:
        return _propose(exploration)
    if arguments.plan:
        return reporting.finish(exploration.run, arguments)
    try:
        report = evaluate(exploration.run, options.warn)
    finally:
        dashboard.close()
    status = reporting.show(report, arguments)
    if resumed := dashboard.status.resumed:
        _tell(f"{resumed:,} trials came from an earlier run. --no-cache starts afresh.")
    if polytope := report.prompts[0].polytope:
        if arguments.save:
            from registry.features.explore.saving import save_failures

            saved = save_failures(exploration, dashboard.status.found, polytope.failures)
            in_suite = any(each.case.expectation.promptfoo for each in dashboard.status.found)
            notes = [
                "Failures of promptfoo tests were not saved: add them to the suite."
            ] * in_suite
            lines = [*(f"Saved {_shown(path)}" for path in saved), *notes]
            _tell(*lines or ["No mutated input failed."])
        _page(report, location.cache_folder(), arguments)
    return status


def _page(report: Report, cache: Path, arguments: argparse.Namespace) -> None:
    page = arguments.output if arguments.format == "html" else None
    if page is None and (arguments.open or arguments.format == "terminal"):
        name = "".join(c if c.isalnum() else "-" for c in report.prompts[0].id)[-100:]
        page = cache / EXPLORE_FOLDER / f"{name}.html"
        try:
            atomic.write(page, render(report, "html"))
        except RegistryError as error:  # a cache in trouble never changes a run's result
            options.warn(f"{error} --format html -o FILE writes the maps elsewhere.")
            return
        _tell(f"The maps are in {_shown(page)}{'' if arguments.open else '; --open shows them'}.")
    if page and arguments.open:
        import webbrowser

        if not webbrowser.open(page.resolve().as_uri()):
            options.warn("No browser could be started.")


def _propose(exploration: Exploration) -> int:
    from registry.features.explore.saving import save_dimensions

    evaluation = exploration.run
    folder = evaluation.location.root / evaluation.head.settings.roots[0] / FOLDER
    paths = save_dimensions(propose_dimensions(exploration, options.warn), folder)
    for path in paths:
        print(for_terminal(f"Wrote {_shown(path)}"))
    flag = f"--dimension {','.join(path.stem for path in paths)}"
    _tell(f"Review them, then run with {flag}" if paths else "Every proposal exists already.")
    return 0


def _list(catalog: Catalog, arguments: argparse.Namespace) -> int:
    files = {name: load_dimension(catalog, name).file for name in dimension_names(catalog)}
    rows = [(n, "mutator" if f.instruction else "no", f.description) for n, f in files.items()]
    table = Table(("Dimension", "Model", "What it does"), sorted(rows, key=lambda r: r[1] != "no"))
    text = render_blocks([table], arguments.format, **options.terminal_style(arguments))
    options.write(text, arguments.output)
    return 0


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _tell(*lines: str) -> None:
    print(for_terminal("\n".join(lines)), file=sys.stderr)


def _between(text: str, low: float, high: float) -> float:
    try:
        if low < float(text) < high:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number between {low:g} and {high:g}")


def _share(text: str) -> float:
    return _between(text, 0, 1)


def _seconds(text: str) -> float:
    return _between(text, 0, 86400)
