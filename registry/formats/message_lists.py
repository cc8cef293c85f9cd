"""`source.file` with `#NAME`: a list of messages in code or data, or a ChatPromptTemplate."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from registry.errors import InvalidFiles, invalid, suggest
from registry.formats import Locator
from registry.formats.code import expressions as e
from registry.formats.code.format import CodeFormat
from registry.formats.code.langchain import Construction, template_reading, text_reading
from registry.formats.code.reader import InputItems, Reader, Term
from registry.formats.composed import part_of
from registry.formats.conversations import SourceFile
from registry.formats.data.keys import KeyFormat, steps_to, value_at
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.stated import Stated
from registry.formats.strings import source_text
from registry.formats.values import Computed, Place, Reading
from registry.formats.version import Message, MessageTemplate, Version

if TYPE_CHECKING:
    from registry.formats.templates import Syntax

ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant")},
    "human": "user",
    "ai": "assistant",  # LangChain's names
}
_EXAMPLE = 'Write a list such as [{"role": "system", "content": "…"}].'


class _Turn(NamedTuple):
    role: str
    reading: Reading


class _Earlier(NamedTuple):
    """Where the application puts the conversation so far."""

    name: str
    place: Place


_Entry = _Turn | _Earlier


def read_version(source: SourceFile) -> Version:
    format = Locator(source.path, source.key).format
    defaults: dict[str, Any] = {}
    paths: Sequence[str] = ()
    if isinstance(format, KeyFormat):
        entries = list(_in_data(format, source))
    else:
        assert isinstance(format, CodeFormat)
        reader = Reader(format, source.tree, source.path, source.key)
        with reader.bounded():
            entries = list(_conversation(reader, reader.root(), None, defaults))
        paths = reader.paths
    turns = [entry for entry in entries if isinstance(entry, _Turn)]
    if not turns:
        raise invalid(source.path, None, f"{source.key} holds no message", _EXAMPLE)
    syntax = None if source.syntax == "jinja" else source.syntax  # the default
    templates = [
        MessageTemplate(turn.role, (part_of(turn.reading, syntax, source.templates),), name)
        for turn, name in zip(turns, _names([turn.role for turn in turns]), strict=True)
    ]
    remaining = iter(templates)
    steps = [next(remaining) if isinstance(entry, _Turn) else entry for entry in entries]
    gaps = {entry.name: () for entry in entries if isinstance(entry, _Earlier)}
    plain = Version(None, source.folder, tuple(templates))
    return RenderedVersion(
        folder=source.folder,
        messages=plain.messages,
        renderer=partial(_render, steps),
        editable=plain.excerpts,
        inputs=plain.variables | set(gaps),
        form=[s.name if isinstance(s, _Earlier) else [s.role, s.text_parts[0].form] for s in steps],
        outline=tuple((t.role, t.text_parts[0].template.text) for t in templates),
        defaults=gaps | defaults,
        stated=Stated(paths=paths),
    )


def _names(roles: Sequence[str]) -> list[str]:
    """Counted within each role, so that a new message leaves most others paired with base's."""
    names = [f"{role} {roles[:n].count(role) + 1}" for n, role in enumerate(roles)]
    if roles[-1] == "user":
        names[-1] = "user"
    if roles[0] in ("system", "developer"):
        names[0] = "system"
    return names


def _render(
    steps: Sequence[MessageTemplate | _Earlier], inputs: Mapping[str, Any], history: History
) -> list[Message]:
    messages: list[Message] = []
    for step in steps:
        if isinstance(step, MessageTemplate):
            messages.append({"role": step.role, "content": step.render(inputs)})
        else:  # the first of these also takes the case's history
            messages += [*map(dict, history), *_given_turns(step, inputs[step.name])]
            history = ()
    return with_history(messages, history)


def _given_turns(gap: _Earlier, turns: Any) -> list[Message]:
    try:
        pairs = (
            turn if isinstance(turn, list) else (turn["role"], turn["content"]) for turn in turns
        )
        return [{"role": ROLES[role], "content": content} for role, content in pairs]
    except (TypeError, LookupError, ValueError) as error:
        fix = 'Give it as [{ role = "user", content = "…" }], or use [[history]] in the case.'
        raise invalid(*gap.place, f"'{gap.name}' is not a list of messages", fix) from error


def _role(written: object, place: tuple[str, int | None]) -> str:
    if not isinstance(written, str) or written not in ROLES:
        raise invalid(*place, "this message's role is not known", suggest(str(written), ROLES))
    return ROLES[written]


def _in_data(format: KeyFormat, file: SourceFile) -> Iterator[_Entry]:
    source = source_text(file.tree, file.path)
    data = format.parse(source, file.path)
    steps = steps_to(data, file.key, file.path)
    listed = value_at(data, steps)
    for number, message in enumerate(listed if isinstance(listed, list) else [None]):
        if not isinstance(message, dict) or set(message) != {"role", "content"}:
            raise invalid(file.path, None, f"{file.key} is not a list of messages", _EXAMPLE)
        excerpt = format.excerpt(source, file.path, data, (*steps, number, "content"))
        role = _role(message["role"], (file.path, excerpt.source_line(1)))
        yield _Turn(role, Reading([excerpt], excerpt.text))


def _conversation(
    reader: Reader, term: Term, syntax: "Syntax | None", defaults: dict[str, Any]
) -> Iterator[_Entry]:
    """`syntax` is set inside a ChatPromptTemplate. Inputs that the code fills join `defaults`."""
    made = Construction.of(reader, term)
    if made is None:
        if not isinstance(reader.followed(term).node, e.Items | e.Sum | e.Call):
            fix = f"For one message, set system or user in place of file. {_EXAMPLE}"
            raise invalid(*term.place, f"{reader.key} is not a list of messages", fix)
        for item in reader.items(term, with_inputs=True):
            yield from _message(reader, item, syntax, defaults)
        return
    defaults |= {name: _known(reader, value) for name, value in made.partials.items()}
    if (made.kind, made.method) in (("ChatPromptTemplate", "fromtemplate"), *_TEXT_TEMPLATES):
        yield _Turn("user", template_reading(reader, made.argument("template"), made.syntax))
    elif made.kind == "ChatPromptTemplate" and made.method in ("", "frommessages"):
        yield from _conversation(reader, made.argument("messages"), made.syntax, defaults)
    else:
        raise reader.refusal(made.call, f"{made.kind} is not read")


_TEXT_TEMPLATES = (("PromptTemplate", ""), ("PromptTemplate", "fromtemplate"))


def _known(reader: Reader, term: Term) -> Any:
    if isinstance(value := reader.value(term), Computed):
        raise reader.refusal(term)
    return value


def _message(
    reader: Reader, term: Term, syntax: "Syntax | None", defaults: dict[str, Any]
) -> Iterator[_Entry]:
    if isinstance(term.node, InputItems):
        yield _Earlier(term.node.name, term.place)
        return
    if made := Construction.of(reader, term):
        yield from _from_class(made, defaults)
        return
    found = reader.followed(term)
    if isinstance(found.node, e.Table) and set(found.node.members) == {"role", "content"}:
        role, text = (found.inner(found.node.members[key], key) for key in ("role", "content"))
    elif isinstance(found.node, e.Items) and len(pair := reader.items(found)) == 2:
        role, text = pair
    elif syntax:
        yield _Turn("user", template_reading(reader, term, syntax))
        return
    else:
        raise _not_a_message(reader, found)
    if (name := _known(reader, role)) == "placeholder":
        yield _Earlier(str(_known(reader, text)).strip("{}"), text.place)
    elif isinstance(reader.followed(text).node, e.Items):
        raise reader.refusal(text, "this message's content is a list of parts")
    else:
        reading = template_reading(reader, text, syntax) if syntax else reader.reading(text)
        yield _Turn(_role(name, role.place), reading)


def _not_a_message(reader: Reader, term: Term) -> InvalidFiles:
    return reader.refusal(term, "this message is more than a role and a text")


def _from_class(made: Construction, defaults: dict[str, Any]) -> Iterator[_Entry]:
    reader = made.reader
    speaker, _, rest = made.kind.partition("Message")
    if made.kind == "MessagesPlaceholder" and "nmessages" not in made.named:
        yield _Earlier(_known(reader, made.argument("variablename")), made.call.place)
    elif made.kind == "ChatPromptTemplate":
        yield from _conversation(reader, made.call, None, defaults)
    elif not (role := ROLES.get(speaker.lower())) or made.partials:
        raise reader.refusal(made.call, f"{made.kind} is not read")
    elif not rest and set(made.named) <= {"content"}:  # a finished message is no template
        yield _Turn(role, reader.reading(made.argument("content"))._replace(syntax="plain"))
    elif rest == "PromptTemplate" and made.method == "fromtemplate":
        yield _Turn(role, template_reading(reader, made.argument("template"), made.syntax))
    elif rest == "PromptTemplate" and not made.method:
        yield _Turn(role, text_reading(reader, made.argument("prompt")))
    else:
        raise _not_a_message(reader, made.call)
