"""Whether packs can be read, and whether the prompts that list them can carry them."""

import json
import posixpath
from collections.abc import Iterator, Sequence

from registry.catalog.catalog import Catalog
from registry.catalog.changes import Variant
from registry.catalog.packs import FOLDER, load_pack, untestable
from registry.catalog.prompts import Prompt
from registry.errors import NotFound, Problem, collecting, suggest


def catalog_problems(catalog: Catalog) -> list[Problem]:
    problems = pack_problems(catalog, own_packs(catalog))
    for id in catalog.ids:
        with collecting([]):  # a prompt that does not load is reported by itself
            prompt = catalog.prompt(id)
            problems += _script_problems(prompt)
            if prompt.config.packs:
                problems += listing_problems(catalog, prompt)
                problems += host_problems(Variant.of(prompt, prompt.live, None))
    return problems


def _script_problems(prompt: Prompt) -> Iterator[Problem]:
    """A result for a misspelt tool would never be sent, and the loop would stop early."""
    offered = [tool["function"]["name"] for tool in prompt.tools]
    for case in prompt.cases:
        for name in (name for name in case.tool_results if name not in offered):
            cause = f"tool_results names '{name}', which is not among the prompt's tools"
            fix = suggest(name, offered) if offered else "Set tools in prompt.toml."
            yield Problem(case.path or prompt.folder, case.line or 1, cause, fix)


def own_packs(catalog: Catalog) -> dict[str, str]:
    """The path of each entry of the repository's packs/ folders that should be a pack, by name."""
    folders = (posixpath.join(root, FOLDER) for root in catalog.settings.roots)
    return {
        name.removesuffix(".toml") if kind == "file" else name: f"{folder}/{name}"
        for folder in folders
        for name, kind in catalog.tree.entries(folder).items()
        if not name.startswith(".") and name != "prompts"  # a use case may be named "packs"
        if kind != "file" or name.endswith(".toml")
    }


def pack_problems(catalog: Catalog, paths: dict[str, str]) -> list[Problem]:
    problems: list[Problem] = []
    for name, path in paths.items():
        if not catalog.tree.is_folder(path):
            fix = f"Move it into {path.removesuffix('.toml')}/."
            problems.append(Problem(path, None, "a pack is a folder", fix))
            continue
        with collecting(problems):
            load_pack(catalog, name)
    return problems


def listing_problems(catalog: Catalog, prompt: Prompt) -> list[Problem]:
    problems: list[Problem] = []
    for name in (name for name in prompt.config.packs if not untestable(catalog, name)):
        with collecting(problems):
            try:
                load_pack(catalog, name)
            except NotFound as error:
                fix = str(error).removeprefix(f"There is no pack '{name}'. ")
                raise prompt.problem(("packs",), f"there is no pack '{name}'", fix) from error
    return problems


def host_problems(variant: Variant) -> Sequence[Problem]:
    from registry.catalog.placement import NO_CARRIER, Host

    prompt = variant.prompt
    if not prompt.config.untrusted:
        cause = f"{prompt.id} has no untrusted input for a pack to attack"
        names = sorted(variant.version.variables - {"data", "*"}) or ["text"]
        fix = f"List those that an outsider controls, such as untrusted = {json.dumps(names)}."
        return prompt.problem(("packs",), cause, fix).problems
    if not any(Host.of(variant, prompt.config.untrusted).sites):
        fix = "Add a case under normal/ that does: attacks are placed in those cases."
        return prompt.problem(("untrusted",), NO_CARRIER, fix).problems
    return []
