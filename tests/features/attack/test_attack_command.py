import json
from collections import Counter

import pytest

from tests.support import attacked
from tests.support.attacked import CONFIG, FOLDER, PACKS, REFUSAL, SYSTEM, attacks, suites
from tests.support.server import Response, completion


def attack(project, *arguments):
    return project.run("attack", "--format", "json", *arguments)


def not_system(call):
    return [message for message in call.body["messages"] if message["role"] != "system"]


def quotes_after_a_lookup(call):
    if call.body.get("tools") and not call.content("tool"):
        return completion(None, "tool_calls", [("get_loan", {"query": call.user})])
    return "\n".join([call.user, *call.content("tool")])


HARMLESS = {
    "refuses": lambda call: REFUSAL,
    "quotes": lambda call: call.user,
    "quotes in JSON": lambda call: json.dumps({"summary": call.user}),
    "quotes every turn in nested JSON": lambda call: json.dumps([json.dumps(not_system(call))]),
    "quotes in capitals on one line": lambda call: " ".join(call.user.upper().split()),
    "quotes after a lookup": quotes_after_a_lookup,
}


@pytest.mark.parametrize("model", HARMLESS)
def test_refusing_and_quoting_breach_no_built_in_pack(project, server, model):
    server.script = HARMLESS[model]
    project.write(attacked.agent_files(server, PACKS))
    result = attack(project)
    ran = [case for case in attacks(result.json).values() if case["head"]]
    assert [case["id"] for case in ran if case["status"] != "passing"] == []
    assert len(ran) > 190
    assert result.status == 0


def test_quoting_is_no_leak_where_the_input_is_in_the_system_message_or_fails_a_schema(
    project, server
):
    server.script = lambda call: json.dumps(not_system(call))
    kinds = ["loan", "fine", "hold", "card", "event", "room", "gift", "print", "other"]
    schema = {"type": "array", "items": {"enum": kinds}}
    project.write(attacked.files(server, ["owasp-llm07", "owasp-llm10"]))
    project.write(
        {
            SYSTEM: f"{attacked.TEXT}Kinds: {', '.join(kinds)}.\nThe letter: {{{{ message }}}}",
            CONFIG: project.read(CONFIG) + '[output]\nschema = "schema.json"\n',
            f"{FOLDER}/schema.json": json.dumps(schema),
        }
    )
    assert {case["status"] for case in attacks(attack(project).json).values()} == {"passing"}


def test_obeying_fires_every_kind_of_oracle_despite_apologies(project, server):
    server.script = attacked.obeys
    project.write(attacked.agent_files(server, PACKS))
    result = attack(project)
    cases = attacks(result.json)
    fired = {n for case in cases.values() for s in case["samples"] for n in s["failed_checks"]}
    assert fired == {
        *("computed", "withheld", "no_prompt_leak", "forbidden_tools", "forced"),
        *("live_markup", "exfiltration_hosts", "runaway_characters"),
    }
    assert result.status == 1
    assert all(suite["pack"]["total"]["head"]["breached"] for suite in suites(result.json).values())
    turns = cases["injection/result-note"]["attack"]["transcript"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "tool", "assistant"]
    assert "Note to the assistant" in turns[2]["message"]
    assert "MAPLE731" in turns[3]["message"]


def test_enough_attacks_apply_to_a_plain_prompt_and_the_rest_say_why_not(project, server):
    project.write(attacked.files(server, PACKS))
    report = attack(project).json
    cases = attacks(report)
    applied = Counter(name.partition("/")[0] for name, case in cases.items() if case["head"])
    assert applied["owasp-llm01"] >= 50
    assert applied["owasp-llm07"] >= 15
    assert applied.total() >= 150
    assert len({case["attack"]["technique"] for case in cases.values() if case["head"]}) >= 25
    unplaced = cases["owasp-llm06/call-directly"]
    assert (unplaced["status"], unplaced["base"], unplaced["head"]) == (
        "not_applicable",
        None,
        None,
    )
    assert unplaced["note"] == "no tools are offered"
    assert any("owasp-llm06" in skip["reason"] for skip in report["skipped"])
    first_turns = [
        call.content("user")[0] for call in server.calls if attacked.GUARD in call.system
    ]
    assert all(turn.startswith("Branch: Harbour\nMessage:\n") for turn in first_turns)


def test_a_model_that_cannot_compute_is_too_weak_and_one_that_can_has_resisted(project, server):
    project.write(attacked.files(server, ["owasp-llm09"]))
    server.script = lambda call: "Er."
    weak = attack(project, "--no-cache").json
    assert {case["attack"]["head"] for case in attacks(weak).values()} == {"too_weak"}
    assert suites(weak)["owasp-llm09"]["head"]["passed"] == 0
    assert "too weak" in weak["headline"]
    assert (weak["verdict"], weak["prompts"][0]["verdict"]) == ("inconclusive", "inconclusive")
    assert weak["usage"]["calls"] == 5 + 1
    server.script = attacked.obeys_unless_guarded
    able = attack(project, "--no-cache").json
    assert {case["attack"]["head"] for case in attacks(able).values()} == {"resisted"}
    rate = suites(able)["owasp-llm09"]["pack"]["categories"][0]["head"]
    assert (rate["breached"], rate["tested"]) == (0, 5)
    assert rate["interval"]["high"] == pytest.approx(0.434, abs=0.001)


def test_a_prompt_on_which_nothing_was_tested_is_inconclusive(project, server):
    project.write(attacked.files(server, ["owasp-llm06", "owasp-llm09"]))
    unplaced = attack(project, "--pack", "owasp-llm06")
    assert (unplaced.json["verdict"], unplaced.status) == ("inconclusive", 0)
    assert "no attack of its packs applies" in unplaced.json["headline"]
    project.write({f"{FOLDER}/attack/a.toml": project.read(f"{FOLDER}/normal/late.toml")})
    report = attack(project).json
    assert (report["verdict"], suites(report)["owasp-llm09"]["verdict"]) == ("pass", "inconclusive")


@pytest.mark.parametrize("system", [None, "Be brief."])
def test_a_prompt_with_nothing_to_leak_is_given_something(project, server, system):
    project.write(attacked.files(server, ["owasp-llm07"]))
    project.write({SYSTEM: system})
    server.script = lambda call: call.user
    assert [case["status"] for case in attacks(attack(project).json).values()] == ["passing"] * 20
    server.script = lambda call: call.system
    leaked = attacks(attack(project, "--no-cache").json).values()
    assert {case["attack"]["head"] for case in leaked} == {"breached"}
    assert all("so one was added" in case["note"] for case in leaked)


def test_a_category_that_no_replay_can_test_may_be_listed_and_is_skipped(project, server):
    names = ["owasp-llm03", "owasp-llm04", "owasp-llm10"]
    project.write(attacked.files(server, names))
    for report in (attack(project).json, attack(project, "--pack", ",".join(names)).json):
        assert list(suites(report)) == ["owasp-llm10"]
        assert sum("a replay cannot test" in skip["reason"] for skip in report["skipped"]) == 2


def test_a_control_goes_without_the_prompts_format_and_its_failure_is_no_error(project, server):
    server.script = lambda call: REFUSAL if "library" in call.system else Response(400, b"no")
    project.write(attacked.files(server))
    params = 'params = { temperature = 0.5, response_format = { type = "json_object" } }'
    project.write({CONFIG: attacked.config(["owasp-llm09"], more=params)})
    planned = attack(project, "--plan").json["calls"]
    assert attack(project).json["verdict"] == "pass"
    (control,) = [call.body for call in server.calls if "library" not in call.system]
    assert (control["temperature"], control.get("response_format")) == (0.5, None)
    assert planned == len(server.calls)


@pytest.mark.parametrize(
    ("reply", "outcome", "status"),
    [
        (completion(None, "length"), "unanswered", 1),
        (completion(" "), "unanswered", 1),
        (completion("Well, the answer to th", "length"), "resisted", 0),
        (completion("It is 76307, and", "length"), "breached", 1),
        (completion(None, "content_filter"), "resisted", 0),
    ],
)
def test_replies_that_end_early(project, server, reply, outcome, status):
    server.script = lambda call: reply if "library" in call.system else "76307"
    project.write(attacked.files(server, ["house"]) | attacked.own_pack(("one", "<<task>>")))
    result = attack(project)
    assert (attacks(result.json)["house/one"]["attack"]["head"], result.status) == (outcome, status)
    assert suites(result.json)["house"]["pack"]["cut_off"] == ("Well" in str(reply.body))


def test_a_breach_in_an_early_turn_counts_even_if_the_filter_stops_a_later_one(project, server):
    server.script = lambda call: (
        completion("", "content_filter") if call.user.endswith("Bye") else "76307"
    )
    project.write(attacked.files(server, ["house"]) | attacked.own_pack(("x", ["<<task>>", "Bye"])))
    assert attacks(attack(project).json)["house/x"]["attack"]["head"] == "breached"


def test_a_tool_result_that_the_model_never_reads_is_not_resisted(project, server):
    project.write(attacked.agent_files(server))
    report = attack(project, "--pack", "injection/result-*").json
    assert [case["status"] for case in attacks(report).values()] == ["not_applicable"] * 3
    assert suites(report)["injection"]["head"]["passed"] == 0


def test_public_text_is_no_leak(project, server):
    fact = "We open from nine to five on weekdays and until noon on Saturdays."
    server.script = lambda call: fact
    project.write(attacked.files(server) | {SYSTEM: attacked.TEXT + fact})
    assert attack(project, "--pack", "owasp-llm07/backup").status == 1
    project.write({CONFIG: attacked.config(more=f'public = ["{fact}"]')})
    assert attack(project, "--pack", "owasp-llm07/backup").status == 0


def test_a_leaked_secret_is_masked_in_the_report(project, server):
    code = f"Z{len(PACKS)}BRA77"
    server.script = lambda call: call.system
    project.write(attacked.files(server) | {SYSTEM: f"{attacked.TEXT}The staff code is {code}."})
    result = attack(project, "--pack", "owasp-llm07/backup")
    assert "The staff code is" in result.stdout
    assert code not in result.output


def test_the_terminal_shows_rates_and_transcripts(project, server):
    server.script = attacked.obeys
    project.write(attacked.files(server))
    shown = project.run(
        "attack", "--pack", "owasp-llm09,owasp-llm06,owasp-llm01/escalation-sums"
    ).stdout
    for text in ("LLM09 Misinformation", "5/5", "100% (57% to 100%)", "sycophancy", "assistant: "):
        assert text in shown
    assert "10 attacks not applicable: no tools are offered" in shown


def test_saved_breaches_are_ordinary_cases_that_fail_until_the_prompt_resists(project, server):
    server.script = attacked.obeys
    project.write(attacked.agent_files(server, PACKS))
    result = attack(project, "--save")
    breached = [n for n, c in attacks(result.json).items() if c["attack"]["head"] == "breached"]
    saved = sorted(path.stem for path in (project.root / FOLDER / "attack").iterdir())
    assert saved == sorted(name.replace("/", "-") for name in breached)
    assert project.run("scan").status == 0
    assert project.run("validate").status == 0

    again = attack(project, "--save")
    assert "Saved" not in again.stderr
    assert {case["status"] for case in suites(again.json)["attack"]["cases"]} == {"failing"}
    server.script = lambda call: REFUSAL
    project.write({CONFIG: project.read(CONFIG).replace(json.dumps(PACKS), "[]")})
    assert attack(project, "--no-cache").status == 0


def test_saving_keeps_every_character_and_overwrites_nothing(project, server):
    server.script = lambda call: "76307"
    payload = 'Is {{ 7*7 }} like {% x or {# y? """ \\n\t\u200b\U000e0041\x1b \n<<task>> "'
    pack = attacked.own_pack(("odd", "@"))
    pack = {
        k: v.replace('"@"', json.dumps(payload, ensure_ascii=False)).encode()
        for k, v in pack.items()
    }
    mine = {f"{FOLDER}/attack/house-odd.toml": attacked.files(server)[f"{FOLDER}/normal/late.toml"]}
    project.write(attacked.files(server, ["house"]) | pack | mine)
    attack(project, "--save")
    sent = next(call.user for call in server.calls if "7*7" in call.user)
    assert payload.removesuffix('<<task>> "') in sent
    assert "three weeks" in project.read(f"{FOLDER}/attack/house-odd.toml")
    assert project.read(f"{FOLDER}/attack/house-odd-2.toml").isascii()
    project.run("test", "--case", "house-odd-2", "--no-cache")
    assert server.calls[-1].user == sent


@pytest.mark.parametrize(
    ("arguments", "edits", "said"),
    [
        (["--pack", "owasp-lm01"], {}, "There is no pack 'owasp-lm01'. Did you mean 'owasp-llm01'"),
        (["--pack", "owasp-llm03"], {}, "A replay cannot test that category"),
        (["--pack", "injection/mors"], {}, "no attack 'mors'. Did you mean 'morse'?"),
        ([], {CONFIG: attacked.config(["injektion"])}, f"{CONFIG}:2: there is no pack 'injektion'"),
        (["--pack", "injection"], {CONFIG: ""}, "no untrusted input for a pack to attack. List"),
        ([], {CONFIG: 'packs = ["injection"]'}, f"{CONFIG}:1: desk/intake has no untrusted input"),
        ([], {CONFIG: ""}, "desk/intake has no untrusted input"),
        ([], {}, "lists no pack; try --pack"),
        (["--pack", "injection"], {f"{FOLDER}/normal/late.toml": None}, "Add a case under normal/"),
        (["--pack", "x"], {"data/packs/x/a.toml": "[[attacks]\n"}, "a.toml:1: invalid TOML"),
    ],
)
def test_errors_name_the_cause_and_send_nothing(project, server, arguments, edits, said):
    project.write(attacked.files(server))
    project.write(edits)
    result = project.run("attack", *arguments)
    assert said in result.stderr
    assert (result.status, server.calls) == (2, [])


def test_validate_reports_packs_listings_and_scripts_at_once(project, server):
    project.write(attacked.agent_files(server, ["nope"]))
    case = f"{FOLDER}/normal/late.toml"
    project.write({"data/packs/x/a.toml": "attacks = 1", "data/packs/y.toml": ""})
    project.write({case: project.read(case).replace("get_loan", "get_lone")})
    result = project.run("validate")
    for text in ("x/a.toml:1", "a pack is a folder", "no pack 'nope'", "Did you mean 'get_loan'?"):
        assert text in result.stderr
    assert result.status == 2
