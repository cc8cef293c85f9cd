"""Prompts in TypeScript and JavaScript: read as node gives them, and edited in place."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import InvalidFiles
from tests.support.sources import (
    AWKWARD,
    assert_placed,
    assert_style_is_kept,
    conversation,
    joined,
    reading,
    rendered,
    with_units_replaced,
)

EVALUATOR = """
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [source, name] = JSON.parse(line);
  let result;
  try { result = new Function("given", source + ";return X(given)")(name); }
  catch (error) { result = { error: String(error) }; }
  console.log(JSON.stringify(result));
});
"""


@pytest.fixture(scope="module")
def node():
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "-e", EVALUATOR], **pipes) as process:

        def run(source, name):
            print(json.dumps([source, name]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run


HEAD = "const é = 'é', A = 'one ${x}\\n';\nconst B = `  two\n  2`, N = 7;\n"
KNOWN = {"A": "one ${x}\n", "B": "  two\n  2", "N": "7", "name": " $& Al\n${B}"}
TEXT = ["a", "Be kind.", " ", "\n", "é", "😀", "//", "{", "}", "$ ", "\\\n", r"\n", r"\\", r"\`", r"\'", r"\x41", r"\u00e9", r"\u{1F600}", r"\uD83D\uDE00", r"\d", r"\${A}"]  # fmt: skip
FIELDS = ["${A}", "${B}", "${N}", "${name}"]


@st.composite
def strings(draw):
    quote = draw(st.sampled_from("``\"'"))
    return quote + draw(joined([p for p in TEXT + FIELDS if p != "\n" or quote == "`"], 6)) + quote


operands = st.one_of(strings(), strings(), st.sampled_from(["A", "B", "name"]))
expressions = st.one_of(
    strings(),
    st.lists(operands, min_size=1, max_size=3).map(lambda each: " +\n  ".join(["A", *each])),
    st.lists(operands, min_size=1, max_size=3).map(lambda each: f"[{', '.join(each)}].join('\\n')"),
)
values = st.one_of(
    st.just(KNOWN["name"]),
    st.sampled_from(
        [None, True, 3, 1.0, -0.0, 2.5, 1e21, 1e-7, 0.00001, [1, None, ["a"]], {"a": 1}]
    ),
)


def module(expression, method=""):
    return f"{HEAD}const X = (name) => ({expression}){method};\nconst Y = 'kept';\n"


@given(expressions, st.sampled_from(["", ".trim()", ".trimEnd()", ".replace('a', name)", ".replaceAll('a', name)"]), values)  # fmt: skip
def test_it_renders_as_node_would(node, expression, method, name):
    files = {"p.js": module(expression, method)}
    assert rendered(files, "p.js#X", "plain", name=name) == node(files["p.js"], name)
    assert_placed(reading(files, "p.js#X").excerpts[0])


@given(expressions, joined([*AWKWARD, *FIELDS, "{", "\r", "\u2028"]), st.integers(0, 4), st.integers(0, 2))  # fmt: skip
def test_any_edit_leaves_code_that_gives_the_new_text(node, expression, new, position, removed):
    source = module(expression)
    excerpt = reading({"p.js": source}, "p.js#X").excerpts[0]
    wanted = with_units_replaced(excerpt, new, position, removed)

    edited = excerpt.format.replace(source, excerpt, wanted)

    def meaning(match):  # before "${", a pair of backslashes is one, and one more makes it text
        slashes, name = "\\" * (len(match[1]) // 2), match[3]
        return slashes + (KNOWN[name] if name and len(match[1]) % 2 == 0 else match[2])

    if excerpt.has_placeholders:
        wanted = re.sub(r"(\\*)(\$\{(?:(A|B|N|name)\})?)", meaning, wanted)
    assert node(edited, KNOWN["name"]).strip("\n") == wanted.strip("\n")
    assert edited.startswith(HEAD) and edited.endswith(";\nconst Y = 'kept';\n")


@pytest.mark.parametrize(
    "whole",
    [
        "export const X = `One \\`1\\`.\nB \\${two}.\nThree.\n`;\n",
        "export const X = `\n  One ${N}.\n  ${B}\n`.trim();\n",
        'export const X =\n  "One. " +\n  "B two. " +\n  "Three.";\n',
        "export const X = [\n  'One.',\n  'B two.',\n  A,\n].join('\\n');\n",
    ],
)
def test_a_line_is_removed_and_restored_in_the_files_own_style(whole):
    assert_style_is_kept("p.ts", HEAD, whole)


PROJECT = {
    "tsconfig.json": '{ // aliases\n "compilerOptions": { "paths": { "@/*": ["./*"], }, /* x */ } }',
    "lib/rules.ts": "export const guard: string = 'Keep it secret.';\nconst t = 'Be kind.';\nexport { t as tone };\nexport default 'Plain.';",
    "lib/index.ts": "export * from './rules';\nexport { guard as safe } from './rules.js';",
    "lib/old.cjs": "const a = 'Old.';\nmodule.exports = { a, b: 'Older.' };",
}  # fmt: skip


@pytest.mark.parametrize(
    ("code", "key", "text"),
    [
        ("import { guard as g } from './rules';\nexport const X = `A. ${g}`", "X", "A. Keep it secret."),
        ("import { safe, tone } from '@/lib';\nconst X = safe + ' ' + tone", "X", "Keep it secret. Be kind."),
        ("import d, * as r from './rules.js';\nconst X = `${d} ${r.tone}` as const", "X", "Plain. Be kind."),
        ("const { a, b: c } = require('./old.cjs');\nexports.X = a + c", "X", "Old.Older."),
        ("export const P = { a: { 'b': `deep` } } satisfies T", "P.a.b", "deep"),
        ("export class P { static readonly A = 'a' }", "P.A", "a"),
        ("export function X(q: string, tone = 'plain'): string {\n  // why\n  const t = tone;\n  return `${t} ${q}`;\n}", "X", "plain Q"),
        ("export const X = ({ q: asked, n = 2 }: Props) => `${asked} ${n}`", "X", "Q 2"),
        ("const f = ({ name }) => `Hi ${name}`;\nexport default (user) => f(user) + f({ name: user?.tags.length })", "default", "Hi AlHi 2"),
        ("const X = q => `${q} {{ q }}\\n`", "X", "Q {{ q }}\n"),
        ("const X = <string>'Hi {{ q }}'", "X", "Hi Q"),
    ],
)  # fmt: skip
def test_names_are_followed(code, key, text):
    files, user = {**PROJECT, "lib/p.ts": code}, {"name": "Al", "tags": ["x", "y"]}
    assert rendered(files, f"lib/p.ts#{key}", q="Q", user=user) == text


@pytest.mark.parametrize(
    ("code", "line", "cause"),
    [
        ("const X = `a\n${new Date()}`", 2, "only known when the code runs"),
        ("const X = `${process.env.NAME}`", 1, "process is not a constant"),
        ("const X = (a) => `${a ? 'x' : 'y'}`", 1, "only known when the code runs"),
        ("const X = (a) => {\n  if (a) return 'a';\n  return 'b';\n}", 2, "does more than return"),
        ("let X = 'a';\nfunction f() { X += 'b'; }", 2, "set more than once"),
        ("const R = ['a'];\nR.push('b');\nconst X = R.join('')", 2, "set more than once"),
        ("const P = { a: 'a',\n ...other };\nconst X = P.a", 2, "may replace it"),
        ("import dedent from 'dedent';\nconst X = dedent`a\\n`", 2, "reads the template"),
        ("import { R } from 'package';\nconst X = `${R}`", 1, "not a constant of the repository"),
        ("const a = <b>hi</b>;\nconst X = `a", 2, "cannot be parsed"),
        ("const XS = 'a'", None, "no constant X"),
    ],
)
def test_what_only_a_run_would_tell_is_refused_at_its_line(code, line, cause):
    with pytest.raises(InvalidFiles) as refused:
        reading({"p.jsx": code}, "p.jsx#X")
    (problem,) = refused.value.problems
    assert (problem.path, problem.line) == ("p.jsx", line)
    assert cause in problem.cause


def test_lists_of_messages():
    code = """
    import { ChatPromptTemplate, MessagesPlaceholder } from "@langchain/core/prompts";
    export const chain = ChatPromptTemplate.fromMessages([
      ["system", "Be {tone}."], new MessagesPlaceholder("earlier"), ["human", "{q}"],
    ]);
    export const list = (q: string) => [{ role: "system", content: "Be kind." }, { role: "user", content: q }];
    """
    expected = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Q"}]
    for key in ("chain", "list"):
        version = conversation({"p.ts": code}, f"p.ts#{key}")
        assert version.render({"q": "Q", "tone": "kind"}) == expected
