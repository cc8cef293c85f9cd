import argparse
import os

from registry.authoring.checkup import Check, check_clone, check_cost, check_models
from registry.catalog.catalog import Catalog
from registry.cli import browsing, comment, options
from registry.escaping import for_terminal
from registry.forges.access import check_access
from registry.models.providers import configured_keys
from registry.redaction import Redactor
from registry.scan import find_secrets
from registry.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    comment.add_destination(parser)
    options.add_output(parser, ("terminal", "json"))
    options.add_allow_code(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    catalog = Catalog.of_work_tree(location)
    keys = configured_keys(catalog.settings.models.values())
    checks = [
        check._replace(message=Redactor([*keys, *find_secrets(check.message)]).text(check.message))
        for check in (
            *check_models(catalog.settings, options.warn),
            check_cost(location, catalog, arguments.allow_code, options.warn),
            check_clone(location),
            Check("forge", *check_access(comment.flags(arguments), os.environ)),
        )
    ]
    problems = sum(check.status == "problem" for check in checks)
    if arguments.format == "json":
        browsing.write_json({"format": 1, "checks": [c._asdict() for c in checks]}, arguments)
    else:
        lines = [f"{check.status:<8} {check.subject}: {check.message}" for check in checks]
        summary = f"{counted(problems, 'problem')} to fix." if problems else "No problem found."
        options.write(for_terminal("\n".join([*lines, summary])) + "\n", arguments.output)
    return 2 if problems else 0
