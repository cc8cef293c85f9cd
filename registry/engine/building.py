"""`--allow-code` for the prompts that a function or a command builds."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from registry.catalog.catalog import Catalog
from registry.models.providers import configured_keys
from registry.settings import Settings
from registry.tree.location import Location

if TYPE_CHECKING:
    from registry.formats.built import Builder, Program


def allow_building(
    catalogs: Iterable[Catalog], location: Location, policy: Settings, trusted: bool = True
) -> None:
    """Code that is not trusted gets an environment without credentials."""

    @cache
    def builder() -> "Builder":
        from registry.targets.building import ProcessBuilder

        return ProcessBuilder(location.root, trusted, configured_keys(policy.models.values()))

    def build(program: "Program", inputs: Mapping[str, Any]) -> Any:
        return builder()(program, inputs)

    for catalog in catalogs:
        catalog.code.builder = catalog.code.builder or build
