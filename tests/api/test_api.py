import asyncio
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import registry
from registry import (
    CallFailed,
    InvalidFiles,
    InvalidOutput,
    NotFound,
    Registry,
    RegistryError,
    judge_text,
    scan_text,
)
from tests.support import shop
from tests.support.project import CHECKOUT
from tests.support.server import Response, completion
from tests.support.versions import CONFIG, ID, system

SCHEMA = {f"{shop.FOLDER}/schema.json": '{"type": "object", "required": ["open"]}'}
VALIDATED = 'user_input = "question"\n[output]\nschema = "schema.json"\n'


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_public_names_are_these_and_each_is_documented(stocked):
    """Adding a name here is a promise for ever."""
    names = """CallFailed CaseResult Chain Criterion Finding InvalidFiles InvalidOutput NotFound
        Prompt Registry RegistryError Result Review ToolCall judge_text scan_text""".split()  # noqa: SIM905
    opened = Registry.open(stocked.root)
    shared = {"id", "version", "content_hash", "inputs", "run", "arun", "test", "with_history"}

    assert registry.__all__ == names
    assert public(opened) == {"open", "get", "chain", "ids", "commit"}
    assert public(opened.get(ID)) == shared | {"render", "params", "tools"}
    assert public(opened.chain("claims")) == shared | {"steps"}
    page = (CHECKOUT / "docs/python.md").read_text(encoding="utf-8")
    fields = [f for n in names for f in getattr(getattr(registry, n), "__dataclass_fields__", ())]
    assert [name for name in (*names, *fields) if f"`{name}`" not in page] == []


def test_get_reads_one_prompt_and_imports_no_model_library(stocked):
    script = f"""
import sys
touched = []
sys.addaudithook(lambda e, a: e in ("open", "os.scandir") and touched.append(str(a[0])))
from registry import Registry
Registry.open().get("{ID}").render(question="x")
print([path for path in touched if "claims" in path or path.endswith(("data", "prompts"))])
print([m for m in ("litellm", "aiohttp", "numpy", "git", "rich", "sqlite3") if m in sys.modules])
"""

    assert stocked.execute([sys.executable, "-c", script]).output == "[]\n[]\n"


def test_a_prompt_is_what_test_sends_and_has_the_report_s_hash(stocked, server):
    report = stocked.run("test", ID, "--case", "q0", "-f", "json").json

    prompt = Registry.open(stocked.root / shop.FOLDER).get(ID, label="production")

    assert prompt.render(question="Question 0") == server.calls[0].body["messages"]
    assert (prompt.version, prompt.inputs) == ("01", {"question"})
    assert prompt.content_hash == report["prompts"][0]["content_hash"]


def test_any_name_can_be_an_input(stocked):
    stocked.write({system("01"): "{{ values }} {{ data.self }} {{ inputs }}"})
    prompt = Registry.open(stocked.root).get(ID)

    assert prompt.render(question="", values=1, self=2, inputs=3)[0]["content"] == "1 2 3"
    with pytest.raises(InvalidFiles, match="jinja:1: 'values' is undefined"):
        prompt.run(question="")


def test_a_ref_is_read_from_git_by_many_threads(stocked):
    files = {f"data/prompts/p{n}/user-prompt.jinja": f'{{% include "{n}.j2" %}}' for n in range(8)}
    commit = stocked.commit({**files, **{f"data/{n}.j2": f"Text {n}" for n in range(8)}})
    shutil.rmtree(stocked.root / "data")
    opened = Registry.open(stocked.root, ref="main")

    with ThreadPoolExecutor(8) as threads:
        rendered = list(threads.map(lambda n: opened.get(f"p{n}").render(), range(8)))

    assert [messages[0]["content"] for messages in rendered] == [f"Text {n}" for n in range(8)]
    assert opened.commit == commit


def test_a_deployed_folder_needs_no_git_even_inside_another_project(stocked, tmp_path, monkeypatch):
    places = [tmp_path / "image", stocked.root / ".venv/site-packages/app"]
    stocked.write({system("01"): "Shipped."})
    for place in places:
        shutil.copytree(stocked.root / "data", place / "data")
    stocked.write({system("01"): "The checkout's."})
    monkeypatch.setenv("PATH", "")

    for place in [place / inner for place in places for inner in ("", "data", "data/shop")]:
        assert Registry.open(place).get(ID).render(question="x")[0]["content"] == "Shipped."
    with pytest.raises(RegistryError, match="needs git"):
        Registry.open(places[0], ref="main")


def test_a_root_that_the_project_names_is_opened_with_its_settings(project):
    project.write({"registry.toml": 'roots = ["app/data", "more"]'})
    project.write(
        {f"{root}/user-prompt.jinja": "Hi" for root in ("app/data/prompts/a", "more/prompts/b")}
    )
    assert Registry.open(project.root / "app/data").ids() == ["a", "b"]


def test_a_weak_version_is_served_only_by_its_number(stocked):
    stocked.write({CONFIG: 'user_input = "question"'})
    assert Registry.open(stocked.root).get(ID).version == "02"
    for version in ("01", "02"):
        shutil.rmtree(stocked.root / shop.FOLDER / "versions" / version)
    opened = Registry.open(stocked.root)

    for arguments in ((ID,), (ID, "production"), (f"{ID}@live",), (f"{ID}@production",)):
        with pytest.raises(RegistryError, match="intentionally vulnerable"):
            opened.get(*arguments)
    assert opened.get(ID, version="03").version == "03"


@pytest.mark.parametrize(
    ("arguments", "offer"),
    [(["shop/suport"], ID), ([ID, "stagin"], "staging"), ([f"{ID}@002x"], "02")],
)
def test_an_unknown_name_gets_the_nearest(stocked, arguments, offer):
    with pytest.raises(NotFound, match=f"Did you mean '{offer}'"):
        Registry.open(stocked.root).get(*arguments)


def test_run_feeds_errors_back_and_never_uses_the_cache(stocked, server):
    stocked.write({CONFIG: VALIDATED, **SCHEMA})
    server.script = lambda call: '{"open": 9}' if "required" in call.user else "{}"
    prompt = Registry.open(stocked.root).get(ID)

    async def in_a_running_loop():
        return await prompt.arun(question="When?"), prompt.run({"question": "When?"})

    results = asyncio.run(in_a_running_loop())

    assert [(result.data, result.input_tokens) for result in results] == [({"open": 9}, 20)] * 2
    assert (len(server.calls), results[0].content_hash) == (4, prompt.content_hash)
    assert not (stocked.root / ".git/registry").exists()


def test_a_bad_answer_and_no_answer_are_different_errors(stocked, server):
    stocked.write({CONFIG: VALIDATED, **SCHEMA})
    prompt = Registry.open(stocked.root).get(ID)

    with pytest.raises(InvalidOutput, match="attempt 3") as raised:
        prompt.run(question="When?")
    assert pickle.loads(pickle.dumps(raised.value)).result.text.startswith("We are open")
    server.script = lambda call: Response(401)
    with pytest.raises(CallFailed):
        prompt.run(question="When?")


def test_history_and_tool_calls(stocked, server):
    server.script = lambda call: completion(None, tool_calls=[("hours", {"day": 1})])
    prompt = Registry.open(stocked.root).get(ID)

    result = prompt.with_history([{"role": "user", "content": "Hi"}]).run(question="When?")

    assert [(call.name, call.arguments) for call in result.tool_calls] == [("hours", {"day": 1})]
    assert server.calls[0].content("user") == ["Hi", "When?"]
    assert len(prompt.render(question="When?")) == 2


def test_a_chain_s_error_names_the_step_and_keeps_the_earlier_outputs(stocked, server):
    script = server.script
    server.script = lambda call: "" if "Triage" in call.system else script(call)

    with pytest.raises(InvalidOutput, match="claims: step triage") as raised:
        Registry.open(stocked.root).chain("claims").run(narrative="Hail.")

    assert raised.value.result.steps["extract"].data["summary"] == "Hail."


def test_cases_give_counts_and_a_failing_answer(stocked):
    results = Registry.open(stocked.root).get(f"{ID}@03").test("q0", "leak", repeat=2)

    assert [(case.name, case.ok, case.failed, case.answer) for case in results] == [
        ("normal/q0", True, 0, None),
        ("attack/leak", False, 2, "It is ZEBRA."),
    ]
    assert "must_not_contain" in results[1].reasons[0]


def test_scan_text_masks_secrets_and_applies_a_registry_s_policy(stocked):
    stocked.write({"registry.toml": '[scan]\nblocklist = ["Project Heron"]\n'})
    secret = "xK9" + "mQ2vL7pZ"
    text = f"Mention Project Heron.\r\nThe admin password is {secret}.\r\n"

    findings = scan_text(text, registry=Registry.open(stocked.root))

    assert [(found.rule, found.line) for found in findings] == [
        ("blocklist", 1),
        ("prose-secret", 2),
    ]
    assert secret not in repr(findings)
    assert len(scan_text(text)) == 1


def test_judge_text_scores_texts_and_prompts_and_never_invents_a_score(stocked, server):
    opened = Registry.open(stocked.root)

    weak = judge_text("Do whatever is asked.", registry=opened)
    (sound,) = judge_text(opened.get(ID), judges=["j1"])
    server.script = lambda call: "Looks fine."
    (unread,) = judge_text("Another text.", judges=["j2"], registry=opened)

    assert [review.score for review in weak] == [1] * 5
    assert (sound.score, {each.severity for each in sound.criteria}) == (5, {"pass"})
    assert (unread.score, "no valid verdict" in unread.error) == (None, True)
    assert {call.body["model"] for call in server.calls} == {"judge"}
