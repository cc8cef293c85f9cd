"""GitHub Models' `.prompt.yml`, as `gh models` sends it. Its test data become cases."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from registry import jsonfile, limits
from registry.errors import InvalidFiles
from registry.formats.conversations import SourceFile
from registry.formats.data.yaml_keys import FORMAT as YAML
from registry.formats.files import semantic_kernel
from registry.formats.files.header import Header, Key, Request, text_of_file
from registry.formats.rendered import History, RenderedVersion, with_history
from registry.formats.stated import StatedCase
from registry.formats.version import Message
from registry.yamlcore import CoreDocument

_PLACEHOLDER = re.compile(r"\{\{([^{}]++)\}\}")
_PARAMETERS = {
    "maxTokens": "max_tokens",
    "maxCompletionTokens": "max_completion_tokens",
    "temperature": "temperature",
    "topP": "top_p",
}
# In the order in which the runtime looks for them. It applies only the first.
_PATTERNS = {
    "equals": r"\A\s*{}\s*\Z",
    "contains": "",
    "startsWith": r"(?i)\A\s*{}",
    "endsWith": r"(?i){}\s*\Z",
}
# GitHub's own evaluators rate an answer from 1 to 5, and fail it only at 1.
_BUILT_IN = {
    "github/similarity": "The answer is at least slightly similar in meaning to: {{expected}}",
    "github/coherence": "The answer is at least minimally coherent.",
    "github/fluency": "The answer's language is at least good enough to convey a simple idea.",
    "github/relevance": "The answer is at least related to the request.",
    "github/groundedness": "The answer is at least related to this context: {{expected}}",
}


def read_version(source: SourceFile) -> RenderedVersion:
    text = text_of_file(source.tree, source.path)
    file = Header(CoreDocument(text, source.path))
    keys = [*file.items("messages")]
    if not keys and "template" in file.data:  # Semantic Kernel's samples use this ending too
        return semantic_kernel.read_version(source)
    if not keys:
        raise file.fault((), "the file has no messages", "List them, each with role and content.")
    written = [(_role(file, key), file.get(str, *key, "content")) for key in keys]
    editable = {
        name: YAML.excerpt(text, source.path, file.data, (*key, "content"))
        for name, key, (_, content) in zip(_names(written), keys, written, strict=True)
        if content
    }

    def render(values: Mapping[str, Any], history: History) -> list[Message]:
        messages = [
            {"role": role, "content": _filled(content, values, file, key)}
            for key, (role, content) in zip(keys, written, strict=True)
        ]
        return with_history(messages, history)

    request = _request(file)
    names = {name for _, content in written for name in _PLACEHOLDER.findall(content)}
    for key, (_, content) in zip(keys, written, strict=True):
        for name in re.findall(r"\{\{( ++\w++ *+|\w++ ++)\}\}", content):
            cause = f"'{{{{{name}}}}}' is sent as it is written"
            request.warnings.append(file.problem(key, cause, "Remove the spaces inside it."))
    return RenderedVersion(
        folder=source.folder,
        renderer=render,
        editable=editable,
        inputs=frozenset(name for name in names if name == name.strip()),
        form=["github-models", [(role, bool(content)) for role, content in written]],
        outline=tuple(written),
        stated=request.stated(cases=partial(_cases, file), paths=[source.path]),
    )


def _role(file: Header, key: Key) -> str:
    if (role := file.get(str, *key, "role").lower()) not in ("system", "user", "assistant"):
        fix = "Write system, user or assistant."
        raise file.fault(key, f"a message cannot have the role '{role}'", fix)
    return role


def _names(written: list[tuple[str, str]]) -> Iterator[str]:
    """The last message of each role keeps its name when examples are added before it."""
    left, seen = Counter(role for role, _ in written), Counter[str]()
    for role, _ in written:
        seen[role] += 1
        yield role if seen[role] == left[role] else f"{role}:{seen[role]}"


def _filled(text: str, values: Mapping[str, Any], file: Header, key: Key) -> str:
    """Only an exact `{{name}}` is replaced, and only where the input is given."""
    shown = {name: _as_in_go(value) for name, value in values.items()}
    size = sum(len(shown.get(name, "")) for name in _PLACEHOLDER.findall(text))
    if size > limits.TEMPLATE_OUTPUT_CHARACTERS:
        cause = f"the template builds over {limits.TEMPLATE_OUTPUT_CHARACTERS:,} characters"
        raise file.fault(key, cause, "Shorten the inputs.")
    return _PLACEHOLDER.sub(lambda match: shown.get(match[1], match[0]), text)


def _as_in_go(value: Any) -> str:
    if type(value) is list:
        return f"[{' '.join(map(_as_in_go, value))}]"
    if isinstance(value, Mapping):
        pairs = (f"{key}:{_as_in_go(value[key])}" for key in sorted(value, key=str))
        return f"map[{' '.join(pairs)}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return "<nil>" if value is None else str(value).lower() if type(value) is bool else str(value)


def _request(file: Header) -> Request:
    request = Request()
    request.name_model(file, ("model",))
    for name, value in file.get(dict, "modelParameters").items():
        key: Key = ("modelParameters", name)
        if name in _PARAMETERS:
            request.add_parameter(file, key, _PARAMETERS[name], value)
        else:
            cause = f"GitHub Models does not send the parameter '{name}'"
            request.warnings.append(file.problem(key, cause, f"Use {', '.join(_PARAMETERS)}."))
    if not (wanted := file.get(str, "responseFormat")):
        return request
    if wanted not in ("text", "json_object", "json_schema"):
        fix = "Write text, json_object or json_schema."
        raise file.fault(("responseFormat",), f"there is no format '{wanted}'", fix)
    request.params["response_format"] = {"type": wanted}
    if wanted == "json_schema":
        key, fix = ("jsonSchema",), 'Write JSON as text, such as {"name": "…", "schema": {…}}.'
        schema = jsonfile.parse(file.get(str, *key) or "{}", file.path, fix, file.line(key))
        if not (isinstance(schema, dict) and {"name", "schema"} <= schema.keys()):
            raise file.fault(key, "jsonSchema needs a name and a schema", fix)
        request.params["response_format"]["json_schema"] = schema
    return request


def _cases(file: Header) -> Iterator[StatedCase]:
    """Every evaluator applies to every row."""
    for number, key in enumerate(file.items("testData"), 1):
        values = {str(name): value for name, value in file.get(dict, *key).items()}
        checks: dict[str, Any] = {}
        rubrics = []
        for evaluator in file.items("evaluators"):
            if file.raw((*evaluator, "string")) is not None:
                _add_text_check(checks, file, (*evaluator, "string"), values)
            else:
                rubrics.append(_rubric(file, evaluator, values))
        if rubrics:
            each = ["Each of these must hold."] if len(rubrics) > 1 else []
            checks["rubric"] = "\n\n".join([*each, *rubrics])
        tables = {"input": values, **({"checks": checks} if checks else {})}
        yield StatedCase(f"row-{number}", file.path, file.line(key), tables, only_if_graded=True)


def _add_text_check(
    checks: dict[str, Any], file: Header, key: Key, values: Mapping[str, Any]
) -> None:
    table = file.get(dict, *key)
    if not (kind := next((k for k in _PATTERNS if table.get(k) not in (None, "")), None)):
        raise _bad_evaluator(file, key, f"has none of {', '.join(_PATTERNS)}")
    text = _filled(_as_in_go(table[kind]), values, file, key)
    if kind == "equals" and text and text == text.strip() and kind not in checks:
        checks[kind] = text
    elif kind == "contains" and text:
        checks.setdefault("must_contain", []).append(text)
    elif text or kind == "equals":
        checks.setdefault("matches", []).append(_PATTERNS[kind].format(re.escape(text)))


def _rubric(file: Header, key: Key, values: Mapping[str, Any]) -> str:
    """The project's own judge grades it, since a file may not choose a model to grade itself."""
    if file.raw((*key, "llm")) is None:
        if (name := file.get(str, *key, "uses")) not in _BUILT_IN:
            raise _bad_evaluator(file, key, f"is not string, llm, or {', '.join(_BUILT_IN)}")
        return _filled(_BUILT_IN[name], values, file, key)
    key = (*key, "llm")
    passing: list[str] = []
    failing: list[str] = []
    for choice in file.items(*key, "choices"):
        score, text = file.raw((*choice, "score")), _as_in_go(file.raw((*choice, "choice")))
        (passing if isinstance(score, int | float) and score > 0 else failing).append(f'"{text}"')
    if not passing:
        raise _bad_evaluator(file, key, "has no choice with a score above 0")
    known = {**values, "completion": "[the answer]"}
    asked = [
        file.get(str, *key, "systemPrompt"),
        _filled(file.get(str, *key, "prompt"), known, file, key),
    ]
    return (
        f"A grader that follows these instructions would choose {' or '.join(passing)}"
        f"{', and not ' + ' or '.join(failing) if failing else ''}:\n"
        + "\n".join(filter(None, asked)).strip()
    )


def _bad_evaluator(file: Header, key: Key, fault: str) -> InvalidFiles:
    return file.fault(key, f"this evaluator {fault}", "Correct or remove it.")
