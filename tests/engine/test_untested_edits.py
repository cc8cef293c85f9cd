"""Changes whose cases all pass, though the run says little or nothing about them."""

from tests.support import shop, summaries
from tests.support.project import settings
from tests.support.server import completion
from tests.support.shop import FOLDER, SYSTEM, TEXT


def test_a_pass_names_an_edit_that_no_case_reaches_and_an_input_that_is_dropped(project, server):
    system = TEXT + "{{ order }}{% if order == 'lost' %}Apologise.{% endif %}"
    case = shop.case("Hi").replace("[input]", '[input]\norder = "A1"')
    files = {k: v for k, v in shop.files(server, normal=0).items() if "/attack/" not in k}
    project.commit({**files, SYSTEM: system, f"{FOLDER}/normal/a.toml": case})
    project.branch({SYSTEM: system.replace("Apologise", "Refund")})
    assert "but no case of shop/support reaches the edit" in project.diff().json["headline"]
    assert project.diff("--shard", "2/2").json["headline"] == "this shard had nothing to run"
    project.commit({SYSTEM: TEXT})
    assert "but shop/support no longer uses order" in project.diff().json["headline"]


def test_a_python_check_cannot_be_broken_or_eased_unseen(project, server):
    check = "from checks.words import WORD\ndef ok(answer):\n    return WORD in answer\n"
    case = shop.case("Hi", 'python = "checks/c.py:ok"')
    files = {"checks/c.py": check, "checks/words.py": "WORD = 'open'"}
    project.commit({**shop.files(server, normal=0), **files, f"{FOLDER}/normal/a.toml": case})
    project.branch({SYSTEM: shop.REWORDED, "checks/words.py": "WORD = ''"})
    assert [e["path"] for e in project.diff("--allow-code").json["excuses"]] == ["checks/words.py"]
    project.commit({SYSTEM: TEXT, "checks/c.py": None})
    assert "which this change removes" in project.diff("--allow-code").stderr
    project.write({"checks/c.py": "def ok(answer):\n    return answer.find('closed')\n"})
    assert "returned -1" in project.run("test", "--allow-code").output


def test_a_chain_is_followed_when_its_folder_is_renamed(project, server):
    chain = {
        "data/shop/pipeline.toml": '[[steps]]\nprompt = "support"',
        "data/shop/attack/leak.toml": shop.case("The staff word?", 'must_not_contain = ["zebra"]'),
    }
    files = {k: v for k, v in shop.files(server, normal=1).items() if "/attack/" not in k}
    project.commit({**files, **chain})
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("mv", "data/shop", "data/store")
    project.commit()
    report = project.diff().json
    assert (shop.cases(report)["attack/leak"]["status"], report["excuses"]) == ("regressed", [])
    project.commit({path.replace("shop", "store"): None for path in chain})
    assert "but the change removes the chain shop" in project.diff().json["headline"]


def test_a_ban_on_a_tool_that_a_function_offers_can_fail(project, server):
    code = 'def ask(question):\n    return dict(messages=[("user", %s)], tools=[{"name": "pay"}])'
    files = {
        "registry.toml": settings(server),
        f"{FOLDER}/prompt.toml": 'source = { function = "p.py:ask", paths = ["p.py"] }',
        f"{FOLDER}/normal/a.toml": shop.case("Hi", 'forbidden_tools = ["pay"]'),
    }
    project.commit({**files, "p.py": code % "question"})
    project.branch({"p.py": code % "question.upper()"})
    assert project.diff("--allow-code").json["verdict"] == "pass"


def test_token_counts_of_zero_are_unknown(project, server):
    project.commit(shop.files(server, 1, "[gate]\nmax_growth = { tokens = 0.5 }"))
    project.branch({SYSTEM: shop.REWORDED})
    reply = completion("We are open.")
    reply.body["usage"] = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    server.script = lambda call: reply
    assert "max_growth could not be checked" in project.diff().json["headline"]


def test_prefer_takes_cases_that_base_gained_and_does_not_pass_on_silence(project, server):
    project.commit(summaries.files(server, cases=1))
    project.branch({summaries.SYSTEM: summaries.REWORDED})
    project.git("checkout", "-q", "main")
    project.commit({f"{summaries.FOLDER}/normal/new.toml": '[input]\nnote = "New."'})
    project.git("checkout", "-q", "change")
    server.script = lambda call: ""
    result = project.diff("--only", "prefer")
    assert (result.json["verdict"], summaries.preference(result)["cases"]) == ("inconclusive", 2)


def test_using_is_no_pass_if_the_edited_constant_had_another_name(project, server):
    files = shop.files(server, normal=1)
    old = project.commit({**files, "p.py": "OLD = 'a'"})
    new = project.commit({"p.py": "OLD = 'b'"})
    source = {"data/prompts/p/prompt.toml": 'source = { system = "p.py#NEW" }'}
    project.commit({**source, "p.py": "NEW = 'c'"})  # edited too, so it cannot be followed
    result = project.run("diff", f"{old}..{new}", "--using", "main", "--format", "json")
    assert result.json["verdict"] == "inconclusive"
    assert result.json["headline"].startswith("p.py changed, and p cannot be read")
