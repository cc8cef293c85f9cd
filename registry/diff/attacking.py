"""What `registry attack` runs against: prompts, or the apps that audit suites describe."""

from dataclasses import replace

from registry.catalog.catalog import Catalog
from registry.diff.setups import Setup, one_side
from registry.diff.trust import ModelChoice
from registry.errors import RegistryError
from registry.stages.contract import Options
from registry.tree.location import Location


def attack_setup(location: Location, options: Options, *, saving: bool) -> Setup:
    suites = [name for name in options.prompts if name.lower().endswith((".yaml", ".yml"))]
    if not suites:
        return one_side(location, options)
    if len(suites) < len(options.prompts):
        raise RegistryError("Name either prompts or audit suites, and run the others separately.")
    if saving:
        raise RegistryError("--save writes cases of a prompt, and an audit suite has none.")
    catalog = Catalog.of_work_tree(location)
    models = ModelChoice(catalog.settings, catalog.settings, catalog.settings, None)
    return Setup(location, replace(options, stages=["audit"]), catalog, catalog, models, [])
