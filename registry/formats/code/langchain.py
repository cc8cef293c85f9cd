"""LangChain's prompt classes, as they are written in Python or JavaScript. None is imported."""

from typing import TYPE_CHECKING, NamedTuple

from registry.formats.code import expressions as e
from registry.formats.code.reader import Reader, Term
from registry.formats.values import Computed, Reading

if TYPE_CHECKING:
    from registry.formats.templates import Syntax

_SYNTAXES: dict[str, "Syntax"] = {"f-string": "format", "jinja2": "jinja"}
_PACKAGES = ("langchain", "@langchain/")


class Construction(NamedTuple):
    """A call such as `ChatPromptTemplate.from_messages(…)` or `new SystemMessage(…)`."""

    reader: Reader
    call: Term
    kind: str  # the class
    method: str  # in lower case with no underscore, which makes both languages' names the same
    first: Term | None  # the first argument without a name
    named: dict[str, Term]  # spelt like `method`

    @classmethod
    def of(cls, reader: Reader, term: Term) -> "Construction | None":
        call = reader.followed(term)
        node = call.node
        if not isinstance(node, e.Call):
            return None
        if isinstance(node.function, e.Member) and node.function.key == "partial":
            inner = cls.of(reader, call.inner(node.function.owner))
            given = {f"partial {k}": call.inner(v) for k, v in node.named.items()}
            return inner and inner._replace(named=inner.named | given)
        *package, last = reader.installed_name(call.inner(node.function)).split(".")
        if not (package and package[0].startswith(_PACKAGES)):
            return None
        kind, method = (last, "") if last[0].isupper() else (package[-1], _folded(last))
        named = {_folded(k): call.inner(v, k) for k, v in node.named.items()}
        placed = [each for each in node.arguments if not isinstance(each, e.Table)]
        first = call.inner(placed[0])._replace(name=call.name) if placed else None
        return cls(reader, call, kind, method, first, named)

    def argument(self, name: str) -> Term:
        if found := self.named.get(name) or self.first:
            return found
        raise self.reader.refusal(self.call)

    @property
    def syntax(self) -> "Syntax":
        given = self.named.get("templateformat")
        format = self.reader.value(given) if given else "f-string"
        if format not in _SYNTAXES:
            raise self.reader.refusal(self.call, f"the template format {format} is not read")
        return _SYNTAXES[format]

    @property
    def partials(self) -> dict[str, Term]:
        """The inputs that the code fills in beforehand."""
        partials = {k.partition(" ")[2]: v for k, v in self.named.items() if " " in k}
        if given := self.named.get("partialvariables"):
            table = self.reader.followed(given)
            if not isinstance(table.node, e.Table):
                raise self.reader.refusal(table)
            partials = {k: table.inner(v, k) for k, v in table.node.members.items()} | partials
        return partials


def template_reading(reader: Reader, text: Term, syntax: "Syntax") -> Reading:
    reading = reader.reading(text)
    if isinstance(reading.value, Computed):
        raise reader.refusal(text, "LangChain would read the function's inputs as a template")
    return reading._replace(syntax=syntax)


def text_reading(reader: Reader, term: Term) -> Reading:
    """A string, or a PromptTemplate around one."""
    made = Construction.of(reader, term)
    if made and made.kind == "PromptTemplate" and made.method in ("", "fromtemplate"):
        if made.partials:
            raise reader.refusal(made.call, "some of its inputs are filled in beforehand")
        return template_reading(reader, made.argument("template"), made.syntax)
    if made and made.kind == "ChatPromptTemplate":
        raise reader.not_text(term)
    return reader.reading(term)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
