"""Collects a registry's cases as tests, when pytest is run with --registry.

pytest loads this module in every project, so it imports the rest only once it is asked to.
"""

import pytest

_OPTION = "registry"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("registry", "prompt cases")
    group.addoption("--registry", action="store_true", help="also run the prompts' cases as tests")
    group.addoption("--registry-config", metavar="PATH", help="the registry.toml to use")
    group.addoption("--registry-model", metavar="NAME", help="a key of [models], or a model's name")
    group.addoption("--registry-repeat", type=int, default=1, metavar="N", help="samples per case")
    group.addoption("--registry-no-cache", action="store_true", help="do not use cached answers")
    group.addoption(
        "--registry-allow-code",
        action="store_true",
        help="allow the repository's Python to run, such as Pydantic output models",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption(_OPTION):
        from registry.api.collecting import CaseCollection

        config.pluginmanager.register(CaseCollection(config), "registry-cases")
