"""What `registry attack` runs against: prompts, or the apps that audit suites describe."""

from dataclasses import replace

from registry.catalog.catalog import Catalog
from registry.engine.run import Options, Run
from registry.engine.sides import one_side
from registry.errors import RegistryError
from registry.tree.location import Location


def attack_run(location: Location, options: Options, *, saving: bool) -> Run:
    suites = [name for name in options.prompts if name.lower().endswith((".yaml", ".yml"))]
    if not suites:
        return one_side(location, options)
    if len(suites) < len(options.prompts):
        raise RegistryError("Name either prompts or audit suites, and run the others separately.")
    if saving:
        raise RegistryError("--save writes cases of a prompt, and an audit suite has none.")
    return Run.of(location, replace(options, stages=["audit"]), Catalog.of_work_tree(location))
