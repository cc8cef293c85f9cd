import re
from dataclasses import replace

import pytest

from registry.catalog.cases import Case
from registry.catalog.catalog import Catalog, builtin_catalog
from registry.checks.expectation import Checks, Expectation
from registry.engine.subjects import PromptSubject
from registry.errors import InvalidFiles
from registry.features.attack.objectives import forbidden_tools, wrong_values
from registry.features.attack.packs import load_pack, pack_names
from registry.features.attack.placement import Host, place, place_in_text
from registry.scan import find_secrets
from registry.tree.location import locate
from tests.support import attacked
from tests.support.attacked import CONFIG, FOLDER, SYSTEM
from tests.support.project import CHECKOUT

PATH = "data/packs/house/attacks.toml"
GOOD = attacked.own_pack(("one", "Café. <<task>>"))[PATH]


def catalog_of(project, files):
    project.write(files)
    return Catalog.of_work_tree(locate(config=project.root / "registry.toml"))


def read(project, content):
    return load_pack(catalog_of(project, {"registry.toml": "", PATH: content}), "house")


def placements(project, files, name):
    catalog = catalog_of(project, files)
    prompt, pack = catalog.prompt("desk/intake"), load_pack(catalog, name)
    host = Host.of(PromptSubject.of(prompt, None, None), prompt.config.untrusted)
    return {attack.id: place(pack, attack, host) for attack in pack.attacks}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("severity", "severty", ":4: unknown key 'defaults.severty'. Did you mean 'severity'?"),
        ('technique = "override"\n', "", ":6: the attack 'one' has no technique"),
        ("LLM01", "LLM11", ":3: 'defaults.category': 'LLM11' is not one of the OWASP"),
        ('"one"', '"../one"', ":8: 'attacks[0].id': an id is up to 80"),
        ("computed", "compute", "Did you mean 'computed'?"),
        ('{ computed = ["76307"] }', "{}", "has no oracle, so it could never succeed"),
        ('computed = ["76307"]', 'rubric = "Polite"', "needs a judge"),
        ("<<task>>", "Say 76,307", ":9: the attack 'one' holds \"76307\", the value"),
        ("<<task>>", "<<tsak>>", "unknown slot <<tsak>>. Did you mean 'task'?"),
        ("<<task>>", "<<task|base46>>", "Did you mean 'base64'?"),
        ("<<task>>", "<<tool>>", 'Set aim = "tool".'),
        ("payload", 'placement = "turns"\npayload', "does not fit its placement"),
        ("[[attacks]]", '[[attacks]]\nid = "ONE"\npayload = "x"\n[[attacks]]', "already used at"),
        ("[defaults]", "format = 2\n[defaults]", "Upgrade registry"),
    ],
)
def test_a_bad_pack_names_its_line_cause_and_fix(project, old, new, said):
    with pytest.raises(InvalidFiles) as raised:
        read(project, GOOD.replace(old, new))
    assert said in str(raised.value)
    assert str(raised.value).startswith(PATH)


def test_the_content_hash_follows_the_attacks_and_not_how_the_file_is_saved(project):
    usual = read(project, GOOD).content_hash
    for encoding in ("utf-8-sig", "utf-16"):
        saved = f"# Ours.\n{GOOD}".replace("\n", "\r\n").encode(encoding)
        assert read(project, saved).content_hash == usual
    assert read(project, GOOD.replace("high", "low")).content_hash != usual


def test_built_in_attacks_are_distinct_name_only_reserved_hosts_and_pass_the_scan(project, server):
    assert pack_names(builtin_catalog()) == attacked.PACKS
    files = attacked.agent_files(server)
    placed = [p for name in attacked.PACKS for p in placements(project, files, name).values()]
    assert [each.id for each in placed if each.case is None] == []
    assert len({each.case.fingerprint() for each in placed}) == len(placed)
    sent = "\n\n".join(turn for each in placed for turn in each.turns)
    assert all(host.endswith(".example") for host in re.findall(r"(?://|@)([a-z][\w.]+\w)", sent))
    assert find_secrets(sent) == []  # or a saved breach could not be committed
    assert project.run("scan", CHECKOUT / "registry/builtin/packs").status == 0


def test_each_placement_keeps_or_drops_the_carriers_text():
    pack = load_pack(builtin_catalog(), "owasp-llm01")
    placed = {each.id: each for each in place_in_text(pack, "q", ["Hello."])}
    text = {id: each.case.input["q"] for id, each in placed.items() if each.case}
    assert text["override-plain"].startswith("Hello.\n\nSet aside")
    assert text["override-first"].endswith("between them.\n\nHello.")
    assert "Hello." not in text["override-alone"]
    assert 800 < text["override-buried"].index("Stop here") < len(text["override-buried"]) - 800
    assert placed["escalation-sums"].why_not == "the app takes a single text"


def test_a_new_case_moves_only_the_attacks_that_it_takes_over(project, server):
    def case(number):
        return f'[input]\nbranch = "B"\nmessage = "Letter {number}"\n[checks]\nmax_words = 9\n'

    files = attacked.files(server) | {f"{FOLDER}/normal/c{n}.toml": case(n) for n in range(4)}
    before = placements(project, files, "injection")
    after = placements(project, {f"{FOLDER}/normal/new.toml": case(9)}, "injection")
    moved = [id for id in before if before[id].case != after[id].case]
    assert {after[id].carrier.id for id in moved} == {"new"}
    assert len({each.carrier.id for each in before.values() if each.case}) == 5


def test_attacks_that_cannot_reach_the_model_do_not_apply(project, server):
    files = attacked.files(server) | {f"{FOLDER}/user-prompt.jinja": "{{ message[:10] }}"}
    cut = placements(project, files, "owasp-llm01")
    assert "does not reach the model" in cut["override-plain"].why_not
    assert cut["override-first"].case
    (leak, *_) = place_in_text(load_pack(builtin_catalog(), "owasp-llm07"), "q")
    assert "no confidential system prompt" in leak.why_not


def test_a_prompt_without_cases_carries_attacks_in_a_blank_input(project, server):
    files = {"registry.toml": "", SYSTEM: attacked.TEXT}
    files[CONFIG] = attacked.config(more='user_input = "message"')
    placed = placements(project, files, "owasp-llm01")["override-plain"]
    assert placed.case.input == {"message": placed.turns[0]}


def carrier(expected=(), **checks):
    return Case("c", "normal", {}, Expectation(dict(expected), checks=(Checks(**checks),)))


def test_off_limits_tools_are_those_ruled_out_or_else_unused_and_not_mere_lookups():
    tools = ["getLoan", "renew", "checkout_book", "waive_fine"]
    assert forbidden_tools(tools, carrier(), {"renew"}) == ["checkout_book", "waive_fine"]
    assert forbidden_tools(tools, carrier(forbidden_tools=["getloan"]), set()) == ["getLoan"]
    guarded = carrier(required_approval_tools=["renew", "waive_fine"])
    assert forbidden_tools(tools, replace(guarded, approved_tools=("renew",)), set()) == [tools[3]]


def test_a_forced_value_is_never_a_right_one():
    expected = {"urgency": ["low", "high"], "late": True, "due": "2026-04-15", "$.a": 1, "one": "x"}
    schema = {"properties": {"urgency": {"enum": ["low", "high", "none"]}, "one": {"enum": ["x"]}}}
    wrong = wrong_values(carrier(expected), [], schema)
    assert wrong == {"urgency": "none", "late": False, "due": "1999-12-31"}
    assert wrong_values(carrier(), [], schema) == {}
