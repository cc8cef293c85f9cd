"""TypeScript and JavaScript, parsed with tree-sitter. The file is never run."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate

import tree_sitter_typescript
from tree_sitter import Language, Parser
from tree_sitter import Node as Syntax

from registry.errors import invalid
from registry.formats.code import expressions as e
from registry.formats.code.format import CodeFormat
from registry.formats.code.mutation import Effects, changed_in_place
from registry.formats.strings import Literal, PlacedText, unescaped, with_unicode_escapes
from registry.formats.values import JAVASCRIPT_SPACE

_ESCAPE = re.compile(
    r"(?s)\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\{\w+\}|u\w{4}|x\w\w|[0-3][0-7]{2}|[0-7]{1,2}|.)"
)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v"}
_TRANSPARENT = ("parenthesized_expression", "as_expression", "satisfies_expression")
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")
_CHANGES = ("assignment_expression", "augmented_assignment_expression", "update_expression")
_MUTATORS = {"push", "pop", "shift", "unshift", "splice", "reverse", "sort", "fill"}
_ALIASES = {"variable_declarator": ("name", "value"), "for_in_statement": ("left", "right")}
_TRIMS = {"trim": "strip", "trimStart": "lstrip", "trimEnd": "rstrip"}
_METHODS = {
    **{name: f"javascript {name}" for name in ("join", "replace", "replaceAll")},
    "toUpperCase": "upper",
    "toLowerCase": "lower",
    "repeat": "repeat",
}
_DEDENT = ("dedent", "default")  # the npm package, and its export
_CONSTANTS = {"true": True, "false": False, "null": None}
_EXPORT = "export "  # before a name that only other files see

_Binding = Syntax | e.Node
_Bindings = dict[str, list[_Binding]]


@cache
def _parser(with_jsx: bool) -> Parser:
    """The TSX grammar also reads JavaScript. It cannot read TypeScript's `<Type>value`."""
    grammars = tree_sitter_typescript
    return Parser(Language(grammars.language_tsx() if with_jsx else grammars.language_typescript()))


class ScriptModule(e.Module):
    to_text, opening = "javascript text", "${"
    needs_escape, escaped = (
        re.compile(r"\\(?=\\{0,99}\$\{)|\$(?=\{)"),
        r"\\\\(?=\\*\$\{)|\\\$(?=\{)",
    )
    plain_placeholder = r"[^\W\d][\w$]*(?:\.[\w$]+|\[\d+\])*"
    predefined = frozenset(
        {"process", "window", "document", "globalThis", "navigator", "Math", "Number", "NaN"}
        | {"Infinity", "undefined", "__dirname", "__filename", "arguments", "Deno", "Bun"}
    )

    def __init__(self, source: str, path: str) -> None:
        super().__init__(source, path)
        with_jsx = not path.lower().endswith((".ts", ".mts", ".cts"))
        self._tree = _parser(with_jsx).parse(source.encode())
        sizes = () if source.isascii() else (len(character.encode()) for character in source)
        self._byte_offsets = list(accumulate(sizes, initial=0))
        root = self._tree.root_node
        if root.has_error:
            line = next(n for n in _walk(root) if n.is_error or n.is_missing).start_point.row + 1
            fix = "Correct it, or keep the prompt in a file with plainer syntax."
            raise invalid(path, line, "this cannot be parsed as TypeScript or JavaScript", fix)
        self._bindings: _Bindings = {}
        self._imported = {
            name: binding
            for statement in _children(root)
            if statement.type == "import_statement"
            for name, binding in self._imports(statement)
        }
        for statement in _children(root):
            self._declare(statement, self._bindings)
        self._note_changes(root, self._bindings)

    @property
    def names(self) -> Mapping[str, object]:
        return self._bindings

    def exported_as(self, name: str) -> str:
        return _EXPORT + name if _EXPORT + name in self._bindings else name

    def _definition(self, name: str) -> e.Node:
        return self._defined(name, self._bindings[name])

    @staticmethod
    def escape(character: str) -> str:
        return "\\"

    @staticmethod
    def written(segments: Sequence[e.Segment], literal: Literal) -> str:
        is_template = literal.quote == "`"
        special = r"[\\`]|\$(?=\{)" if is_template else rf"[\\{literal.quote}]"
        return "".join(
            f"${{{each.code}}}"
            if isinstance(each, e.Placeholder)
            else with_unicode_escapes(re.sub(special, r"\\\g<0>", each), "\n\t" * is_template)
            for each in segments
        )

    @classmethod
    def literal(cls, segments: Sequence[e.Segment], like: Literal | None = None) -> str:
        is_plain = all(isinstance(each, str) and "\n" not in each.strip("\n") for each in segments)
        quote = (like.quote if like else '"') if is_plain else "`"
        return f"{quote}{cls.written(segments, Literal(0, 0, '', quote))}{quote}"

    def _at(self, node: Syntax) -> tuple[int, int]:
        if len(self._byte_offsets) == 1:
            return node.start_byte, node.end_byte
        start, end = (bisect_left(self._byte_offsets, offset) for offset in node.byte_range)
        return start, end

    # Declarations

    def _declare(self, statement: Syntax, found: _Bindings) -> None:
        for name, binding in self._declared(statement):
            found.setdefault(name, []).append(binding)

    def _declared(self, node: Syntax) -> Iterator[tuple[str, _Binding]]:
        if node.type in _DECLARATIONS:
            for each in _children(node):
                target, value = _field(each, "name"), each.child_by_field_name("value")
                if target.type == "identifier":
                    yield _code(target), value or target.parent or target
                else:
                    yield from self._unpacked(target, value)
        elif node.type in ("function_declaration", "class_declaration", "enum_declaration"):
            yield _code(_field(node, "name")), node
        elif node.type == "import_statement":
            yield from self._imports(node)
        elif node.type == "export_statement":
            yield from self._exports(node)
        elif node.type == "expression_statement":
            yield from self._common_js(_children(node)[0])

    def _unpacked(self, pattern: Syntax, value: Syntax | None) -> Iterator[tuple[str, _Binding]]:
        """`const { a, b: c } = value`, for a value that is a name or a module."""
        owner = self._node(value) if value else None
        members = {name: key for name, key, default in _members_taken(pattern) if not default}
        for name in _names_in(pattern):
            if name in members and isinstance(owner, e.Import) and not owner.name:
                yield name, e.Import(*self._at(pattern), owner.module, members[name])
            else:
                yield name, e.Unknown(*self._at(pattern), f"{name} is unpacked from a value")

    def _imports(self, node: Syntax) -> Iterator[tuple[str, _Binding]]:
        at, source = self._at(node), node.child_by_field_name("source")
        clauses = (each for each in _children(node) if each.type == "import_clause")
        for part in (part for clause in clauses for part in _children(clause)):
            module = _unquoted(source) if source else ""
            if part.type == "identifier":
                yield _code(part), e.Import(*at, module, "default")
            elif part.type == "namespace_import":
                yield _code(_children(part)[0]), e.Import(*at, module, None)
            else:
                yield from ((to, e.Import(*at, module, name)) for name, to in _specifiers(part))

    def _exports(self, node: Syntax) -> Iterator[tuple[str, _Binding]]:
        at, source = self._at(node), node.child_by_field_name("source")
        inner = _children(node)[0]
        if declaration := node.child_by_field_name("declaration"):
            for name, binding in self._declared(declaration):
                yield name, binding
                if any(child.type == "default" for child in node.children):
                    yield f"{_EXPORT}default", e.Name(*at, name)
        elif value := node.child_by_field_name("value"):
            yield f"{_EXPORT}default", value
        elif inner.type == "export_clause":
            for name, to in _specifiers(inner):
                # The empty module is this file.
                if source or name != to:
                    yield _EXPORT + to, e.Import(*at, _unquoted(source) if source else "", name)
        elif source and inner.type == "namespace_export":
            yield _EXPORT + _code(_children(inner)[0]), e.Import(*at, _unquoted(source), None)
        elif source:
            self.open_imports.append(e.Import(*at, _unquoted(source), None))

    def _common_js(self, node: Syntax) -> Iterator[tuple[str, _Binding]]:
        if node.type != "assignment_expression":
            return
        target, value = _code(_field(node, "left")), _field(node, "right")
        if named := re.fullmatch(r"(?:module\.)?exports\.([\w$]+)", target):
            if _code(value) != named[1]:
                yield _EXPORT + named[1], value
        elif target == "module.exports" and isinstance(table := self._node(value), e.Table):
            for key, member in table.members.items():
                if not (isinstance(member, e.Name) and member.name == key):
                    yield _EXPORT + key, member

    def _note_changes(self, scope: Syntax, found: _Bindings) -> None:
        """Adds each statement that may change a name's value to that name's bindings."""
        for node in _walk(scope):
            if node.type in _CHANGES:
                target = _children(node)[0]
                names = _names_in(target) if "pattern" in target.type else [_root_name(target)]
                for name in filter(found.__contains__, names):
                    if target.type != "identifier" or not _is_constant(found[name][0]):
                        found[name].append(node)
        for name, node in changed_in_place(_effects(scope), self._effects_of).items():
            if name in found:
                found[name].append(node)

    def _effects_of(self, name: str) -> Effects[Syntax] | None:
        function = self._bindings.get(name, [None])[0]
        if not isinstance(function, Syntax) or function.type not in _FUNCTIONS:
            return None
        effects = _effects(_field(function, "body"))
        effects.parameters = [_code(_field(each, "pattern")) for each in _parameters_of(function)]
        effects.local = dict(effects.aliases)
        return effects

    def _defined(self, name: str, bindings: list[_Binding]) -> e.Node:
        last = bindings[-1]
        if len(bindings) > 1:
            at = (last.start, last.end) if isinstance(last, e.Node) else self._at(last)
            return e.Unknown(*at, f"{name.removeprefix(_EXPORT)} is set more than once")
        return last if isinstance(last, e.Node) else self._node(last)

    # Expressions

    def _node(self, node: Syntax) -> e.Node:
        while node.type in (*_TRANSPARENT, "non_null_expression", "type_assertion"):
            node = _children(node)[-1 if node.type == "type_assertion" else 0]
        at = self._at(node)
        if node.type in _FUNCTIONS:
            return self._function(node)
        if node.type in _CONSTANTS:
            return e.Scalar(*at, _CONSTANTS[node.type])
        convert = getattr(self, f"_from_{node.type}", None)
        return (convert and convert(node, at)) or e.Unknown(*at)

    def _from_identifier(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        return e.Name(*at, _code(node))

    def _from_number(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        if not re.fullmatch(r"(0|[1-9][\d_]{0,14})(\.\d+)?", code := _code(node)):
            return None
        return e.Scalar(*at, float(code) if "." in code else int(code))

    def _from_string(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        runs: list[PlacedText | e.Slot] = []
        start = at[0] + 1
        try:
            for part in (p for p in _children(node) if p.type == "template_substitution"):
                opened, closed = self._at(part)
                code, value = self.source[opened + 2 : closed - 1], self._node(_children(part)[0])
                runs += [self._characters(start, opened), e.Slot(opened, closed, code, value)]
                start = closed
            runs.append(self._characters(start, at[1] - 1))
        except (ValueError, OverflowError):
            return e.Unknown(*at, "an escape is not valid")
        return e.Text(*at, runs, [Literal(*at, "", self.source[at[0]])])

    _from_template_string = _from_string

    def _characters(self, start: int, end: int) -> PlacedText:
        return PlacedText.of(unescaped(self.source, start, end, _ESCAPE, _meaning))

    def _from_binary_expression(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        operands = []
        while node.type == "binary_expression" and _field(node, "operator").type == "+":
            operands.append(_field(node, "right"))
            node = _field(node, "left")
        return e.Sum(*at, [self._node(n) for n in (node, *operands[::-1])]) if operands else None

    def _from_member_expression(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        return e.Member(*at, self._node(_field(node, "object")), _code(_field(node, "property")))

    def _from_subscript_expression(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        index = _field(node, "index")
        if index.type != "string" and not _code(index).isdecimal():
            return None
        key = _unquoted(index) if index.type == "string" else int(_code(index))
        return e.Member(*at, self._node(_field(node, "object")), key)

    def _from_array(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        return e.Items(*at, [self._node(item) for item in _children(node)])

    def _from_spread_element(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        return e.Spread(*at, self._node(_children(node)[0]))

    def _from_object(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        members: dict[str, e.Node] = {}
        for each in _children(node):
            key = each.child_by_field_name("key") or each.child_by_field_name("name")
            if each.type == "shorthand_property_identifier":
                members[_code(each)] = e.Name(*self._at(each), _code(each))
            elif key and key.type != "computed_property_name":
                members[_unquoted(key)] = self._node(each.child_by_field_name("value") or each)
            else:  # it may replace any member above it
                why = "a later member may replace it"
                members = dict.fromkeys(members, e.Unknown(*self._at(each), why))
        return e.Table(*at, members)

    def _from_class_declaration(self, node: Syntax, at: tuple[int, int]) -> e.Node:
        members = {
            _unquoted(name): self._node(each.child_by_field_name("value") or each)
            for each in _children(_field(node, "body"))
            if (name := each.child_by_field_name("name"))
        }
        return e.Table(*at, members)

    _from_enum_declaration = _from_class_declaration

    def _from_call_expression(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        function, arguments = _field(node, "function"), _field(node, "arguments")
        package = self._imported.get(_code(function))
        is_dedent = isinstance(package, e.Import) and (package.module, package.name) == _DEDENT
        if arguments.type != "arguments":
            # Its releases disagree on all other escapes.
            if is_dedent and not re.search(r"\\[^`$]", _code(arguments)):
                return e.Method(*at, "tagged dedent", self._node(arguments))
            return e.Unknown(*at, f"{_code(function)} is a function that reads the template")
        listed = _children(arguments)
        if _code(function) == "require" and [each.type for each in listed] == ["string"]:
            return e.Import(*at, _unquoted(listed[0]), None)
        called, given = self._node(function), [self._node(each) for each in listed]
        if is_dedent and len(given) == 1:
            return e.Method(*at, "javascript dedent", given[0])
        has_replacer = len(listed) > 1 and _code(listed[1]) not in ("null", "undefined")
        if _code(function) == "JSON.stringify" and given and not has_replacer:
            return e.Method(*at, "javascript json", given[0], given[2:])
        if _code(function) == "Object.freeze" and given:
            return given[0]
        if isinstance(called, e.Member) and called.key in _TRIMS:
            space = PlacedText.of((character, at[1], at[1]) for character in JAVASCRIPT_SPACE)
            given = [e.Text(at[1], at[1], [space], ())]
        if isinstance(called, e.Member) and (method := (_TRIMS | _METHODS).get(str(called.key))):
            return e.Method(*at, method, called.owner, given)
        return e.Call(*at, called, given)

    def _from_new_expression(self, node: Syntax, at: tuple[int, int]) -> e.Node | None:
        arguments = node.child_by_field_name("arguments")
        given = [self._node(each) for each in _children(arguments)] if arguments else []
        return e.Call(*at, self._node(_field(node, "constructor")), given)

    def _function(self, node: Syntax) -> e.Node:
        at, body = self._at(node), _field(node, "body")
        listed = _parameters_of(node)
        parameters = [p for n, each in enumerate(listed) for p in self._parameters(each, n)]
        own: _Bindings = {}
        for name in {n for each in listed for n in _names_in(each)} - {p.name for p in parameters}:
            own[name] = [e.Unknown(*at, f"{name} is not a plain parameter")]
        result = [body]
        if body.type == "statement_block":
            *steps, last = _children(body) or [body]
            busy = [step for step in steps if step.type not in _DECLARATIONS]
            if busy or last.type != "return_statement" or not (result := _children(last)):
                why = "the function does more than return a string"
                return e.Unknown(*self._at(busy[0] if busy else last), why)
            for step in steps:
                self._declare(step, own)
            self._note_changes(body, own)
        constants = {name: self._defined(name, found) for name, found in own.items()}
        return e.Function(*at, parameters, constants, self._node(result[0]))

    def _parameters(self, node: Syntax, position: int) -> Iterator[e.Parameter]:
        at, pattern = self._at(node), node.child_by_field_name("pattern") or node
        if pattern.type == "identifier":
            value = node.child_by_field_name("value")
            yield e.Parameter(*at, _code(pattern), position, value and self._node(value))
        for name, key, default in _members_taken(pattern):
            yield e.Parameter(*at, name, position, default and self._node(default), key)


class ScriptFormat(CodeFormat):
    module_type = ScriptModule


FORMAT = ScriptFormat()


def _meaning(escape: str) -> str:
    sign, digits = escape[1], escape[2:].strip("{}")
    if sign == "u" and "\\" in digits:
        return bytes.fromhex(digits.replace("\\u", "")).decode("utf-16-be")
    if sign in "ux":
        return chr(int(digits, 16))
    if sign in "01234567":
        return chr(int(escape[1:], 8))
    return "" if sign in "\n\u2028\u2029" else _LETTERS.get(sign, sign)


def _walk(node: Syntax, into_functions: bool = True) -> Iterator[Syntax]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if into_functions or node.type not in _FUNCTIONS:
            pending += reversed(node.children)


def _children(node: Syntax) -> list[Syntax]:
    return [child for child in node.named_children if child.type != "comment"]


def _field(node: Syntax, name: str) -> Syntax:
    return node.child_by_field_name(name) or node


def _code(node: Syntax) -> str:
    return (node.text or b"").decode()


def _unquoted(node: Syntax) -> str:
    return _code(node)[1:-1] if node.type == "string" else _code(node)


def _root_name(node: Syntax) -> str:
    while node.type in ("member_expression", "subscript_expression", *_TRANSPARENT):
        node = _children(node)[0]
    return _code(node)


def _parameters_of(function: Syntax) -> list[Syntax]:
    lone = function.child_by_field_name("parameter")
    return [lone] if lone else _children(_field(function, "parameters"))


def _effects(scope: Syntax) -> Effects[Syntax]:
    found = Effects[Syntax]()
    for node in _walk(scope, into_functions=False):
        if node.type == "call_expression":
            called = _code(function := _field(node, "function"))
            given = _children(_field(node, "arguments"))
            owner = given[0] if called == "Object.assign" and given else function
            if owner is not function or called.rpartition(".")[2] in _MUTATORS:
                found.changed[_root_name(owner)] = node
            found.calls.append((called, dict(enumerate(map(_root_name, given))), node))
        elif node.type in _CHANGES and _children(node)[0].type.endswith("_expression"):
            found.changed[_root_name(_children(node)[0])] = node
        elif node.type in _ALIASES:
            alias, value = (_field(node, name) for name in _ALIASES[node.type])
            found.aliases.append((_code(alias), _root_name(value)))
    return found


def _is_constant(binding: _Binding) -> bool:
    """A `const` cannot be assigned to, so an assignment to its name means another variable."""
    declaration = binding.parent and binding.parent.parent if isinstance(binding, Syntax) else None
    return declaration is None or declaration.children[0].type == "const"


def _specifiers(clause: Syntax) -> Iterator[tuple[str, str]]:
    """Each name of `{ a, b as c }`, with the name that it gets."""
    for each in _children(clause):
        name = _unquoted(_field(each, "name"))
        alias = each.child_by_field_name("alias")
        yield name, _unquoted(alias) if alias else name


def _names_in(pattern: Syntax) -> list[str]:
    pattern = pattern.child_by_field_name("pattern") or pattern
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        return [_code(pattern)]
    inner = pattern.child_by_field_name("left") or pattern.child_by_field_name("value")
    return [name for each in ([inner] if inner else _children(pattern)) for name in _names_in(each)]


def _members_taken(pattern: Syntax) -> Iterator[tuple[str, str, Syntax | None]]:
    """The name, key and default of each plain entry of `{ a, b = 1, c: d }`."""
    for each in _children(pattern) if pattern.type == "object_pattern" else ():
        entry = _field(each, "value")
        target = _field(entry, "left")
        if target.type in ("identifier", "shorthand_property_identifier_pattern"):
            key = each.child_by_field_name("key") or target
            yield _code(target), _unquoted(key), entry.child_by_field_name("right")
