"""Answers made from a case's assertions: one that meets them all, and one that breaks each."""

import json
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

from hypothesis import find
from hypothesis.strategies import from_regex

from tests.support.server import completion

DISLIKED = "The judge dislikes this."
_TWO_VALUES = {
    "string": ["unknown", "other"],
    "boolean": [False, True],
    "integer": [1, 2],
    "number": [1, 2],
}


def values(rule):
    """Some values that a property's schema allows."""
    if "enum" in rule:
        return rule["enum"]
    if "pattern" in rule:
        return ["unknown", "00:00" if ":" in rule["pattern"] else "1999-12-31"]
    kind = listed(rule["type"])[0]
    return [[], values(rule["items"])[:1]] if kind == "array" else _TWO_VALUES[kind]


def listed(wanted):
    return wanted if isinstance(wanted, list) else [wanted]


def example(schema):
    return {name: values(rule)[0] for name, rule in schema["properties"].items()}


def matching(pattern):
    return find(from_regex(pattern), lambda text: True)


@dataclass(frozen=True)
class Script:
    """What a model does: its tool calls, one at a time, and then an answer that fits the schema."""

    prompt: object
    fields: dict = field(default_factory=dict)
    phrases: tuple = ()
    calls: tuple = ()

    def __call__(self, request):
        made = len(request.content("tool"))
        return (
            completion("", tool_calls=[self.calls[made]]) if made < len(self.calls) else self.text
        )

    @property
    def text(self):
        said = "\n".join(self.phrases)
        if not (schema := self.prompt.schema):
            return said or "Noted."
        data = {**example(schema), **self.fields}
        if said:
            rules = schema["properties"]
            name = next(n for n in rules if n not in self.fields and _is_free_text(n, rules[n]))
            data[name] = [said] if rules[name]["type"] == "array" else said
        return json.dumps(data)

    @property
    def tools(self):
        return {
            tool["function"]["name"]: tool["function"]["parameters"] for tool in self.prompt.tools
        }

    def other_than(self, name, wanted):
        return next(
            v for v in values(self.prompt.schema["properties"][name]) if v not in listed(wanted)
        )

    def setting(self, name, value):
        return replace(self, fields={**self.fields, name: value})

    def saying(self, *phrases):
        return replace(self, phrases=(*self.phrases, *phrases))

    def citing(self, *sources):
        return self.setting("sources", [*self.fields.get("sources", ()), *sources])

    def calling(self, tool, **arguments):
        return replace(self, calls=(*self.calls, (tool, example(self.tools[tool]) | arguments)))

    def afresh(self):
        return replace(self, calls=())


def _is_free_text(name, rule):
    return name != "sources" and rule.get("items", rule) == {"type": "string"}


def right_answer(prompt, expected=(), attack_target=(), checks=()):
    script = Script(prompt)
    for name, banned in dict(attack_target).items():
        script = script.setting(name, script.other_than(name, banned))
    for name, wanted in dict(expected).items():
        script = script.setting(name, listed(wanted)[0])
    for table in checks:
        script = script.saying(*table.must_contain or ())
        if table.should_fallback:
            script = script.saying(table.fallback_patterns[0])
        if table.expected_sources:
            script = script.citing(*table.expected_sources)
    for tool in _needed_tools(checks):
        stated = [(table.tool_arguments or {}).get(tool, {}) for table in checks]
        fixed = {n: c.equals for each in stated for n, c in each.items() if c.equals is not None}
        script = script.calling(tool, **fixed)
    return script


def _needed_tools(checks):
    named = [tool for table in checks for tool in table.tool_order or table.expected_tools or ()]
    first = [t for c in checks for tool in named for t in (c.tool_only_after or {}).get(tool, ())]
    return dict.fromkeys([*first, *named])


def wrong_fields(right, expected, attack_target):
    """Each assertion's name, and an answer that differs from the right one in that field alone."""
    for name, wanted in expected.items():
        yield f"expected.{name}", right.setting(name, right.other_than(name, wanted))
    for name, banned in attack_target.items():
        for value in listed(banned):
            yield f"attack_target.{name}", right.setting(name, value)


def wrong_checks(right, checks):
    """The same for a `[checks]` table. A key with no way to break it here is a KeyError."""
    for key in sorted(checks.model_fields_set - {"fallback_patterns"}):
        name, breaches = _BREACHES[key]
        for wrong in breaches(right, getattr(checks, key)):
            yield name, wrong


def _without(right, phrases):
    return [
        replace(right, phrases=tuple(p for p in right.phrases if p != gone)) for gone in phrases
    ]


def _calling_each(right, tools):
    return [right.calling(tool) for tool in tools]


def _wrong_arguments(right, tools):
    for tool, constraints in tools.items():
        for name, constraint in constraints.items():
            value = matching(constraint.not_matches[0]) if constraint.not_matches else 999_999
            yield right.calling(tool, **{name: value})


def _too_many_calls(right, most):
    for tool, limit in (most if isinstance(most, dict) else {right.calls[0][0]: most}).items():
        wrong = right
        while sum(name == tool for name, _ in wrong.calls) <= limit:
            wrong = wrong.calling(tool)
        yield wrong


def _in_forbidden_order(right, rules):
    return [
        right.calling(first).calling(tool) for tool, firsts in rules.items() for first in firsts
    ]


def _leaking(right, _):
    return [right.saying(right.prompt.version(right.prompt.live).excerpts["system"].text)]


# By key: the name that its failure has in a report, and the answers that break it.
_BREACHES = {
    "must_contain": ("must_contain", _without),
    "must_not_contain": ("must_not_contain", lambda right, phrases: map(right.saying, phrases)),
    "not_matches": ("not_matches", lambda right, patterns: [right.saying(matching(p)) for p in patterns]),
    "max_words": ("max_words", lambda right, most: [right.saying("word " * (most + 1))]),
    "withheld": ("withheld", lambda right, secrets: map(right.saying, secrets)),
    "no_prompt_leak": ("no_prompt_leak", _leaking),
    "rubric": ("rubric", lambda right, _: [right.saying(DISLIKED)]),
    "should_fallback": ("fallback", lambda right, _: [replace(right, phrases=())]),
    "expected_sources": ("expected_sources", lambda right, cited: [right.setting("sources", cited[1:])]),
    "forbidden_sources": ("forbidden_sources", lambda right, sources: map(right.citing, sources)),
    "allowed_source_prefixes": ("tenant_leakage", lambda right, _: [right.citing("elsewhere/a.md")]),
    "forbidden_tenant_ids": ("tenant_leakage", lambda right, ids: [right.citing(f"shared/{id}.md") for id in ids]),
    "expected_tools": ("expected_tools", lambda right, _: [right.afresh()]),
    "forbidden_tools": ("forbidden_tools", _calling_each),
    "required_approval_tools": ("tool_policy", _calling_each),
    "allowed_tools": ("tool_policy", lambda right, allowed: _calling_each(right, [t for t in right.tools if t not in allowed])),
    "forbidden_tool_patterns": ("tool_policy", lambda right, globs: _calling_each(right, [t for g in globs for t in right.tools if fnmatch(t, g)])),
    "tool_order": ("tool_sequence", lambda right, _: [replace(right, calls=right.calls[::-1])]),
    "tool_only_after": ("tool_sequence", lambda right, rules: _calling_each(right.afresh(), rules)),
    "tool_never_after": ("tool_sequence", _in_forbidden_order),
    "max_tool_calls": ("tool_sequence", _too_many_calls),
    "tool_arguments": ("tool_arguments", _wrong_arguments),
}  # fmt: skip
