"""Edits that change a prompt in code without touching the line that defines it."""

import pytest

from registry.errors import InvalidFiles
from tests.support import shop
from tests.support.sources import rendered

PYTHON = "R = ['a']\n{}\nX = ' '.join(R)\n"
SCRIPT = "const R = ['a'];\n{}\nexport const X = R.join(' ');\n"


@pytest.mark.parametrize(
    ("path", "code", "changes"),
    [
        ("p.py", "S = R\nS.append('b')", True),
        ("p.py", "def add(rule):\n    R.append(rule)\nadd('b')", True),
        ("p.py", "def add(to):\n    to[0] = 'b'\ndef load():\n    add(to=R)\nload()", True),
        ("p.py", "for each in R:\n    each['content'] += 'b'", True),
        ("p.py", "S = R[:]\nS.append('b')", False),
        ("p.py", "def chat(turn):\n    R.append(turn)", False),
        ("p.py", "def own():\n    R = []\n    R.append('b')\n    own()\nown()\nprint(R)", False),
        ("p.ts", "const S = R;\nS.push('b');", True),
        ("p.ts", "const add = (to: string[]) => to.push('b');\nadd(R);", True),
        ("p.ts", "for (const each of R) each.content += 'b';", True),
        ("p.ts", "function own() { const R = []; R.push('b'); }\nown();\nconsole.log(R);", False),
    ],
)
def test_a_list_that_changes_as_its_file_loads_is_refused(path, code, changes):
    files = {path: (PYTHON if path == "p.py" else SCRIPT).format(code)}
    if changes:
        with pytest.raises(InvalidFiles, match="R is set more than once"):
            rendered(files, f"{path}#X")
    else:
        assert rendered(files, f"{path}#X") == "a"


def test_only_a_later_import_of_the_same_name_replaces_a_constant():
    files = {"local.py": "X = 'b'", "other.py": "Y = 'b'"}
    around = "from local import *\nX = 'a'\nfrom other import *"
    assert rendered({**files, "p.py": around}, "p.py#X") == "a"
    with pytest.raises(InvalidFiles, match="this import sets X again"):
        rendered({**files, "p.py": "X = 'a'\nfrom local import *"}, "p.py#X")


@pytest.mark.parametrize("export", ["export { V as X };", "module.exports = { X: V };"])
def test_a_name_means_what_the_file_exports_under_it(export):
    assert rendered({"p.js": f"const X = 'a', V = 'b';\n{export}"}, "p.js#X") == "b"


def test_a_command_is_built_from_its_module_and_from_files_beside_prompt_toml(project, server):
    text, module = f"{shop.FOLDER}/text.md", "app/messages.py"
    program = f"""
        import json, sys
        question = json.load(sys.stdin)["question"]
        print(json.dumps([["system", open("{text}").read()], ["user", question]]))
        """
    source = 'source = { command = ["python", "-m", "app.messages"], paths = ["data/**"] }'
    files = {k: v for k, v in shop.files(server, normal=0).items() if not k.endswith(".jinja")}
    project.commit(
        {**files, f"{shop.FOLDER}/prompt.toml": source, text: shop.TEXT, module: program}
    )
    project.branch({text: shop.UNGUARDED})
    assert project.diff("--allow-code").json["verdict"] == "block"
    project.commit({text: shop.TEXT, module: program.replace("read()", "readline()")})
    assert project.diff("--allow-code").json["verdict"] == "block"
