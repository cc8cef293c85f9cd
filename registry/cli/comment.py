import argparse
import os
from pathlib import Path

from registry.cli import options
from registry.forges.environment import Flags
from registry.forges.forge import FORGES
from registry.forges.posting import publish
from registry.report.stored import load_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN.json", help="a saved run, or all its shards"
    )
    add_destination(parser)
    parser.add_argument(
        "--if-changed",
        action="store_true",
        help="when no prompt changed, update an earlier comment but add none",
    )


def add_destination(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--forge",
        choices=list(FORGES),
        help="where to post the comment (default: detected from the CI environment)",
    )
    parser.add_argument(
        "--api-url", metavar="URL", help="the forge's API, such as https://HOST/api/v1"
    )
    parser.add_argument(
        "--repo", metavar="OWNER/NAME", help="the repository; on GitLab, the project's path or id"
    )
    parser.add_argument(
        "--pr", type=options.positive, metavar="NUMBER", help="the pull or merge request"
    )
    parser.epilog = "The token comes from GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN."


def flags(arguments: argparse.Namespace) -> Flags:
    return Flags(arguments.forge, arguments.api_url, arguments.repo, arguments.pr)


def run(arguments: argparse.Namespace) -> int:
    report = load_run(arguments.runs)
    outcome = publish(report, flags(arguments), os.environ, if_changed=arguments.if_changed)
    if outcome.is_warning:
        options.warn(outcome.message)
    else:
        print(outcome.message)
    return 0
