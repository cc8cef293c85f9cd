import argparse
import json
from pathlib import Path

from registry.authoring.editor_schemas import NAMES, schema_of
from registry.cli import options
from registry.errors import RegistryError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=f"one of {', '.join(NAMES)}")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the schema to this file"
    )
    parser.add_argument(
        "--into", type=Path, metavar="FOLDER", help="write each schema to FOLDER/NAME.schema.json"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.into:
        names = [arguments.name] if arguments.name else NAMES
        places = {name: arguments.into / f"{name}.schema.json" for name in names}
    elif arguments.name:
        places = {arguments.name: arguments.output}
    else:
        raise RegistryError(f"Name a schema ({', '.join(NAMES)}), or write all with --into FOLDER.")
    for name, place in places.items():
        options.write(json.dumps(schema_of(name), indent=2) + "\n", place)
    return 0
