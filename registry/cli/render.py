import argparse

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog
from registry.catalog.chains import ChainFolder, inputs_of
from registry.catalog.lookup import catalog_at, select
from registry.catalog.prompts import PromptFolder
from registry.cli import browsing, inputs, options
from registry.errors import RegistryError
from registry.escaping import for_terminal
from registry.formats.version import Version
from registry.media import text_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=browsing.NAME_HELP)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--request",
        action="store_true",
        help="print the whole request as JSON: model, messages, parameters and tools",
    )
    options.add_allow_code(parser)
    browsing.add_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    location = options.location(arguments)
    catalog = catalog_at(location, arguments.ref)
    if arguments.allow_code:
        from registry.engine.building import allow_building

        allow_building([catalog], location, catalog.settings)
    prompt, name = select(catalog, arguments.id)
    if isinstance(prompt, ChainFolder):
        raise RegistryError(
            f"{prompt.id} is a chain, whose later messages depend on earlier answers. "
            f"Render one of its prompts, or try: registry run {prompt.id}"
        )
    version = prompt.version(name)
    case = inputs.chosen_case(arguments, prompt, inputs_of(version), version.defaults)
    if arguments.request:
        browsing.write_json(_whole_request(catalog, prompt, version, case), arguments)
        return 0
    messages = version.render(case.input, case.history)
    if arguments.format == "json":
        browsing.write_json(messages, arguments)
    else:
        text = "\n".join(f"[{m['role']}]\n{text_of(m['content'])}\n" for m in messages)
        options.write(for_terminal(text), arguments.output)
    return 0


def _whole_request(
    catalog: Catalog, prompt: PromptFolder, version: Version, case: Case
) -> dict[str, object]:
    from registry.engine.trust import ModelChoice
    from registry.targets.prompt import first_request
    from registry.targets.request import request_body

    settings = catalog.settings
    model = ModelChoice(settings, settings, settings).model("head", prompt)
    return request_body(model, first_request(prompt, version, case))
