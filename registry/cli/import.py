import argparse
from collections.abc import Iterator
from pathlib import Path

from registry import atomic
from registry.catalog.catalog import Catalog
from registry.catalog.prompts import PromptFolder
from registry.cli import browsing, options
from registry.features.logs import Imported, import_cases
from registry.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="a log of OpenAI, Langfuse, LangSmith or OpenTelemetry",
    )
    parser.add_argument(
        "--prompt", required=True, metavar="ID", help="the prompt that sent the calls"
    )
    parser.add_argument(
        "--count",
        type=options.positive,
        default=30,
        metavar="N",
        help="keep at most N (default: 30)",
    )
    parser.add_argument(
        "--plan", action="store_true", help="show what it would write; write nothing"
    )
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    prompt, version = Catalog.of_work_tree(location).select(arguments.prompt)
    result = import_cases(arguments.file, prompt, version, arguments.count)
    for path, text in () if arguments.plan else result.files.items():
        atomic.write(location.root / path, text)
    browsing.say(_account(result, prompt, arguments.plan))
    return int(not result.matched)


def _account(result: Imported, prompt: PromptFolder, plan: bool) -> Iterator[str]:
    yield f"Read {counted(result.rows, 'row')}: {result.matched:,} matched {prompt.id}."
    for why, rows in result.unmatched.most_common():
        first = f"first on line {result.first_lines[why]:,}"
        yield f"  {counted(rows, 'row')} did not match: {why} ({first})"
    if result.duplicates:
        yield f"Dropped {counted(result.duplicates, 'near-duplicate')}."
    if result.present:
        yield f"Already among the cases: {result.present:,} of those chosen."
    cases = f"{counted(len(result.files), 'case')} to {prompt.folder}/normal/"
    yield f"Plan: 0 calls, at no cost. It would write {cases}." if plan else f"Wrote {cases}."
    if not result.files:
        return
    if result.without_assertions and not prompt.config.prefer:
        yield (
            f"{counted(result.without_assertions, 'case')} can assert nothing, so the logged "
            "answer is kept as a reference under [meta]. Such cases need a rubric, or "
            f'prefer = "…" in {prompt.config_path}, and a [models.judge] for either. Until then '
            "they are invalid, so validate, test and diff stop with an error."
        )
    masked = ", ".join(f"{kind} ({number})" for kind, number in result.masked.items()) or "nothing"
    yield f"Masked: {masked}. Names and postal addresses are not recognised."
    yield "Read every file before you commit it. A logged answer can also be wrong."
