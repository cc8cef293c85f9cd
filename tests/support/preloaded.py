"""What the server in `forking` imports once, for all the commands that it starts."""

import importlib

import chardet
import pydantic

for name in (
    *(
        "aiohttp",
        "asyncio",
        "difflib",
        "git",
        "jinja2.sandbox",
        "jsonschema",
        "regex",
        "rich.console",
    ),
    *("rich.table", "sqlite3", "tomli", "tomlkit", "yaml", "tests.support.forking"),
):
    importlib.import_module(name)

# Both load most of themselves on first use.
chardet.detect(b"text")
pydantic.create_model("Loaded", text=(str, pydantic.Field(min_length=1)))
