import argparse

from registry.catalog.chains import ChainFolder, inputs_of
from registry.catalog.lookup import catalog_at, select
from registry.cli import browsing, inputs, options
from registry.errors import RegistryError
from registry.escaping import for_terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=browsing.NAME_HELP)
    inputs.add_arguments(parser)
    browsing.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    prompt, name = select(catalog_at(options.location(arguments), arguments.ref), arguments.id)
    if isinstance(prompt, ChainFolder):
        raise RegistryError(
            f"{prompt.id} is a chain, whose later messages depend on earlier answers. "
            f"Render one of its prompts, or try: registry run {prompt.id}"
        )
    version = prompt.version(name)
    case = inputs.chosen_case(arguments, prompt, inputs_of(version))
    messages = version.render(case.input, case.history)
    if arguments.format == "json":
        browsing.write_json(messages, arguments)
    else:
        text = "\n".join(f"[{message['role']}]\n{message['content']}\n" for message in messages)
        options.write(for_terminal(text), arguments.output)
    return 0
