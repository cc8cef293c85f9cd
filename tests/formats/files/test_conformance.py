"""The formats' own conformance suites, and real files. They are other projects' data."""

import json
import re

import pytest
import yaml

from registry.decoding import decode
from registry.errors import InvalidFiles
from registry.formats.excerpts import whole_file
from registry.formats.files import dotprompt, picoschema, prompty_v2
from registry.formats.files.prompty_file import PromptyFile, template_of
from tests.support.project import SHARED
from tests.support.prompt_files import MemoryTree, read_exactly

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="no samples beside this checkout")


def dotprompt_cases():
    for path in sorted((SHARED / "samples/dotprompt/spec").rglob("*.yaml")):
        for suite in yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader):
            yield from ((suite, case) for case in suite["tests"])


def dotprompt_result(suite, case):
    header, body = dotprompt.split(decode(suite["template"].encode(), "a.prompt"), "a.prompt")
    partials = {**suite.get("resolverPartials", {}), **suite.get("partials", {})}
    template = dotprompt.template_of(body, lambda name: whole_file(name, partials[name]))
    data = {**suite.get("data", {}), **case.get("data", {})}
    result = {**header.data, **case.get("options", {}), "raw": header.data}
    inputs = {**result.get("input", {}).get("default", {}), **data.get("input", {})}
    rendered = template.render(inputs, data.get("context", {}))
    # The runtime labels the history that a template places. No request holds that label.
    label = {"metadata": {"purpose": "history"}} if "dotprompt:history" in rendered else {}
    result["messages"] = [
        m["earlier"] | label if "earlier" in m else m
        for m in dotprompt.messages_of(rendered, data.get("messages", ()))
    ]
    for side in ("input", "output"):
        if written := header.raw((side, "schema")):
            result[side] = {"schema": picoschema.json_schema(written, suite.get("schemas", {}))}
    return result


def test_dotprompt_conformance():
    cases = list(dotprompt_cases())
    assert len(cases) == 117
    for suite, case in cases:
        result = dotprompt_result(suite, case)
        for key in case["expect"].keys() - {"ext"}:  # extension fields reach no request
            assert result[key] == case["expect"][key], (suite["name"], case["desc"])


def vectors(operation):
    listed = json.loads((SHARED / "samples/prompty/vectors.json").read_text(encoding="utf-8"))
    return [each["vector"] for each in listed["vectors"] if each["operation"] == operation]


def test_prompty_render_vectors():
    found = vectors("render")
    assert len(found) == 23
    for vector in found:
        given, expected = vector["input"], vector["expected"]
        text = f"---\nengine: {given['engine']}\n---\n{given['template']}"
        template = template_of(PromptyFile(MemoryTree({"a": text}), "a"), ("engine",))
        threads = [name for name, value in given["inputs"].items() if "_kind" in str(value)]
        rendered = template.render(given["inputs"] | {n: prompty_v2.marker(n) for n in threads})
        pattern = expected.get("nonce_pattern") or re.escape(expected["rendered"])
        assert re.fullmatch(pattern, rendered), vector["name"]


def test_prompty_parse_vectors():
    found = vectors("parse")
    assert len(found) == 19
    for vector in found:
        threads, body = vector["input"].get("thread_inputs", {}), whole_file("a", "")
        text = re.sub(
            r"__PROMPTY_THREAD_\w{8}_(\w+)__",
            lambda m: prompty_v2.marker(m[1]),
            vector["input"]["rendered"],
        )
        parsed = prompty_v2.parse(text, body, strict=False)
        messages = prompty_v2.with_placed(parsed, dict.fromkeys(threads, "thread"), threads, body)
        assert messages == [
            {"role": m["role"], "content": m["content"][0]["value"], **m.get("metadata", {})}
            for m in vector["expected"]["messages"]
        ], vector["name"]


# Where we part from a load vector on purpose: the refusal, or None where the file loads.
LOAD_EXCEPTIONS = {
    "embedding_load": "takes no messages",
    "image_apitype_load": "takes no messages",
    # A connection is never read, so neither is a variable or a file that it names.
    "env_missing_error": None,
    "file_reference_traversal_rejected": None,
}
LOAD_ERRORS = {
    "input_validation_required": "'city' is undefined",
    "invalid_frontmatter_error": "invalid YAML",
    "missing_file_error": "no front matter",
    "template_string_invalid": "template is a table",
}
FIXTURES = {"basic.prompty": "fixtures_basic", "tools_function.prompty": "tools_function"}


def prompty_text(given, expected):
    if (name := given.get("fixture")) in FIXTURES:
        return (SHARED / f"corpus/prompty/prompty--{FIXTURES[name]}.prompty").read_text("utf-8")
    if name == "nonexistent.prompty" or "frontmatter_raw" in given:
        return given.get("frontmatter_raw", "")
    # The other fixtures are not among the samples, so they are written from what is expected.
    front = given.get("frontmatter") or {k: v for k, v in expected.items() if k != "instructions"}
    return f"---\n{json.dumps(front)}\n---\n{expected.get('instructions', 'Hello')}"


def test_prompty_load_vectors():
    found = vectors("load")
    assert len(found) == 28
    for vector in found:
        name, given, expected = vector["name"], vector["input"], vector["expected"]
        text = prompty_text(given, expected)
        if error := {**LOAD_ERRORS, **LOAD_EXCEPTIONS}.get(name):
            with pytest.raises(InvalidFiles, match=error):
                read_exactly("app/a.prompty", text).render({})
            continue
        assert "error" not in expected or name in LOAD_EXCEPTIONS
        version = read_exactly("app/a.prompty", text)
        stated, model = version.stated, expected.get("model") or {}
        if "id" in model or expected.get("model", {}) is None:
            assert (stated.model and stated.model.name) == model.get("id"), name
        if "options" in model:
            assert set(stated.params.values()) == set(model["options"].values()), name
        if "instructions" in expected:
            assert version.texts[0].strip() == expected["instructions"], name
        if "inputs" in expected:
            assert version.defaults == {i["name"]: i["default"] for i in expected["inputs"] or ()}
        if "validated_inputs" in expected:
            assert version.values(given["inputs"]) == expected["validated_inputs"], name
        if "tools" in expected:
            functions = [t["name"] for t in expected["tools"] or () if t["kind"] == "function"]
            assert [tool["function"]["name"] for tool in stated.tools] == functions, name
        if expected.get("outputs"):
            assert stated.schema["required"] == [each["name"] for each in expected["outputs"]]


# Each of these fails in its own runtime too. The others are compared with it in benchmarks/.
UNUSABLE = {
    "dotprompt--02-schema-and-config.prompt": "invalid YAML",
    "dotprompt--05-handlebars-helpers.prompt": "'add' is a helper",
    "dotprompt--06-partials.prompt": "invalid YAML",
    "dotprompt--autocomplete.prompt": "broken template",
    "dotprompt--partials.prompt": "no partial 'listItem'",
    "dotprompt--valid-comments-and-partials.prompt": "no partial 'header'",
    "dotprompt--valid-greeting.prompt": "broken template",
    "contoso--editor.prompty": "no file context.json",
    "contoso--researcher-2.prompty": "no file functions.json",
    "contoso--researcher.prompty": "no file functions.json",
    "contoso--writer.prompty": "no file research.json",
}


def test_real_files_load_and_their_excerpts_stand_on_their_lines():
    folders = ("dotprompt", "prompty", "github-models")
    for path in (path for folder in folders for path in (SHARED / "corpus" / folder).iterdir()):
        if path.name in UNUSABLE:
            with pytest.raises(InvalidFiles, match=rf":\d+: .*{UNUSABLE[path.name]}"):
                read_exactly(path.name, path.read_bytes())
            continue
        version = read_exactly(path.name, path.read_bytes())
        version.render(dict.fromkeys(version.media, "https://example.com/a.png"))
        for excerpt in version.excerpts.values():
            word = re.search(r"\w+", excerpt.text)
            assert word[0] in excerpt.source.split("\n")[excerpt.place(word.start())[0] - 1]
