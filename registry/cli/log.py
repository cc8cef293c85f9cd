import argparse
import datetime
import re
import shlex
from typing import Any

from registry.catalog.history import Event, Timeline
from registry.catalog.lookup import require_git
from registry.cli import browsing, options
from registry.report.blocks import Block, Paragraph, Table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="ID for the live version, or ID@LABEL")
    parser.add_argument(
        "--at",
        type=_moment,
        metavar="DATE",
        help="show only the version that was live at this time: "
        "2025-03-01 (the end of that day, UTC) or 2025-03-01T09:30Z",
    )
    parser.add_argument("--ref", default="HEAD", help="the branch to follow (default: HEAD)")
    options.add_output(parser, ("terminal", "json"))
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    require_git(location, "registry log")
    id, _, label = arguments.id.partition("@")
    timeline = Timeline(location, arguments.ref, label or None)
    if arguments.at:
        events = [*filter(None, [timeline.at(id, arguments.at)])]
    else:
        events = list(timeline.events(id))
    if any(event.cut_off for event in events):
        options.warn("this clone is shallow, so the history is cut. Run: git fetch --unshallow")
    if arguments.format == "json":
        browsing.write_json({"format": 1, "id": id, "entries": [*map(_entry, events)]}, arguments)
    else:
        answer = [_answer(arguments.id, arguments.at, events)] if arguments.at else []
        browsing.write_blocks([*answer, *([_table(events)] if events else [])], arguments)
    return 0


def _moment(text: str) -> datetime.datetime:
    try:
        whole_day = re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", text)
        moment = datetime.datetime.fromisoformat(f"{text}T23:59:59" if whole_day else text)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        wanted = "Write 2025-03-01, or 2025-03-01T09:30+01:00"
        raise argparse.ArgumentTypeError(f"'{text}' is not an ISO date. {wanted}") from None


def _entry(event: Event) -> dict[str, Any]:
    commit, state = event.commit, event.state
    return {
        "commit": commit.id,
        "date": commit.date.isoformat(),
        "author": commit.author,
        "email": commit.email,
        "merged_authors": event.merged_authors,
        "subject": commit.subject,
        "id": state.id,
        "version": state.version,
        "content_hash": state.content_hash,
        "labels": state.labels,
        "changes": event.changes,
    }


def _answer(name: str, moment: datetime.datetime, events: list[Event]) -> Block:
    when = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    if not events or events[0].state.content_hash is None:
        return Paragraph(f"No version of {name} was live at {when}.")
    commit, state = events[0].commit, events[0].state
    served = f"{state.id}@{state.version}" if state.version else state.id
    command = f"registry show {served} --ref {commit.id[:12]}"
    if state.source_file:
        command = shlex.join(["git", "show", f"{commit.id[:12]}:{state.source_file}"])
    return Paragraph(f"At {when}, {name} was {served}. To read it: {command}")


def _table(events: list[Event]) -> Table:
    rows = [
        (
            f"{commit.date.astimezone(datetime.UTC):%Y-%m-%d %H:%M}",
            commit.id[:12],
            commit.author + (f", merging {', '.join(merged)}" if merged else ""),
            state.version or "-",
            state.content_hash or "-",
            f"{'; '.join(changes)} ({commit.subject})",
        )
        for commit, state, changes, merged, _ in events
    ]
    return Table(("Date (UTC)", "Commit", "By", "Version", "Content", "Change"), rows)
