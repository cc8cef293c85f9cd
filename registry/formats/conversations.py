"""The formats that keep a whole conversation in one file: `source.file` in prompt.toml.

The commit hook imports this table, so a format's module is loaded only for a file that needs it.
"""

import importlib
from typing import TYPE_CHECKING, NamedTuple, cast

from registry.errors import invalid
from registry.formats import KEYED_ENDINGS
from registry.tree.base import Tree

if TYPE_CHECKING:
    from registry.formats.templates import Syntax, Templates
    from registry.formats.version import Version


class ConversationFormat(NamedTuple):
    module: str  # in this package. It has `read_version(source: SourceFile) -> Version`
    endings: tuple[str, ...]  # of its files' names, in lower case
    keyed: bool | None = False  # the path is followed by `#NAME`; None if it may be


# By the name that `source.format` takes. The longest ending that fits a path decides.
FORMATS: dict[str, ConversationFormat] = {
    "messages": ConversationFormat("message_lists", KEYED_ENDINGS, keyed=True),
    "promptfoo": ConversationFormat(
        "promptfoo.suite", tuple(f"promptfooconfig.{e}" for e in ("yaml", "yml", "json")), None
    ),
    "dotprompt": ConversationFormat("files.dotprompt", (".prompt",)),
    "github-models": ConversationFormat("files.github_models", (".prompt.yml", ".prompt.yaml")),
    "promptflow": ConversationFormat("files.promptflow", (".jinja2", ".jinja", ".j2")),
    "prompty": ConversationFormat("files.prompty", (".prompty",)),
    "prompty-v1": ConversationFormat("files.prompty_v1", ()),
    "prompty-v2": ConversationFormat("files.prompty_v2", ()),
    "semantic-kernel": ConversationFormat(
        "files.semantic_kernel", ("skprompt.txt", ".yaml", ".yml")
    ),
}


class SourceFile(NamedTuple):
    """What a format is asked to read."""

    tree: Tree
    path: str
    key: str  # what follows `#`
    folder: str  # the prompt's own
    syntax: "Syntax"  # `source.syntax`, for text that does not say what its placeholders are
    templates: "Templates"

    def read(self, format: str | None = None) -> "Version":
        """Raises InvalidFiles."""
        if (name := format or format_of(self.path, self.key)) not in FORMATS:
            fix = f"Set format beside file in prompt.toml, to one of: {', '.join(FORMATS)}."
            raise invalid(self.path, None, "this file's name does not show its format", fix)
        module = importlib.import_module(f"{__package__}.{FORMATS[name].module}")
        return cast("Version", module.read_version(self))


def format_of(path: str, key: str = "") -> str | None:
    """The format that a file's name suggests."""
    fitting = (
        (len(ending), name)
        for name, format in FORMATS.items()
        for ending in format.endings
        if path.lower().endswith(ending) and format.keyed in (None, bool(key))
    )
    return max(fitting, key=lambda each: each[0], default=(0, None))[1]
