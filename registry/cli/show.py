import argparse
from collections import Counter
from collections.abc import Iterator

from registry.catalog.chains import ChainFolder
from registry.catalog.lookup import catalog_at, select
from registry.catalog.summaries import Summary, chain_details, prompt_details
from registry.cli import browsing, options
from registry.report.blocks import Block, Heading, Paragraph, Span, Table, Verbatim


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=f"{browsing.NAME_HELP}, or a chain's id")
    browsing.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    subject, version = select(catalog_at(options.location(arguments), arguments.ref), arguments.id)
    is_chain = isinstance(subject, ChainFolder)
    shown = (
        chain_details(subject)
        if isinstance(subject, ChainFolder)
        else prompt_details(subject, version)
    )
    if arguments.format == "json":
        browsing.write_json({"format": 1, **shown}, arguments)
    else:
        blocks = [*_facts(shown), *(_steps(shown) if is_chain else _versions_and_text(shown))]
        browsing.write_blocks(blocks, arguments)
    return 0


def _facts(shown: Summary) -> Iterator[Block]:
    version = shown.get("version")
    yield Heading(f"{shown['id']}@{version}" if version else shown["id"])
    suites = Counter(name.partition("/")[0] for name in shown["cases"])
    untrusted = shown.get("untrusted", ())
    facts = {
        "Description": shown["description"],
        "Risk": (shown.get("risk_profile") or "").replace("_", " "),
        "Content hash": shown["content_hash"],
        "Model": shown.get("model"),
        "Inputs": ", ".join(f"{n} (untrusted)" if n in untrusted else n for n in shown["inputs"]),
        "Cases": ", ".join(f"{count} {suite}" for suite, count in suites.items()) or "none",
        "Packs": ", ".join(shown.get("packs", ())),
    }
    for name, value in facts.items():
        if value:
            yield Paragraph((Span(f"{name}: ", "muted"), value))


def _versions_and_text(shown: Summary) -> Iterator[Block]:
    rows = []
    for each in shown["metadata"]:
        marks = ["live"] if each["version"] == shown["live"] else []
        marks += [label for label, name in shown["labels"].items() if name == each["version"]]
        marks += ["intentionally vulnerable"] if each["risk_profile"] else []
        rows.append(
            (each["version"], ", ".join(marks), str(each["date"] or ""), each["description"])
        )
    if rows:
        yield Table(("Version", "Labels", "Date", "Description"), rows)
    for file in shown["files"]:
        yield Heading(file["path"])
        yield Verbatim(file["text"])


def _steps(shown: Summary) -> Iterator[Block]:
    rows = [
        (
            step["name"],
            "@".join(filter(None, (step["prompt"], step["version"]))),
            ", ".join(f"{name} ← {origin}" for name, origin in step["inputs"].items()),
        )
        for step in shown["steps"]
    ]
    yield Table(("Step", "Prompt", "Inputs"), rows)
