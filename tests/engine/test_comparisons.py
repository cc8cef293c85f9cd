"""Which versions and cases each kind of change puts side by side."""

import codecs

import pytest

from tests.support import shop
from tests.support.project import settings
from tests.support.shop import FOLDER, SYSTEM, case, cases

CONFIG = f"{FOLDER}/prompt.toml"
VULNERABLE = 'risk_profile = "intentionally_vulnerable"'


def version(name, text, metadata=""):
    folder = f"{FOLDER}/versions/{name}"
    return {
        f"{folder}/system-prompt.jinja": text,
        f"{folder}/user-prompt.jinja": "{{ data.question }}",
        f"{folder}/metadata.toml": metadata,
    }


def versioned(server, *versions, config=""):
    files = {path: text for path, text in shop.files(server).items() if "jinja" not in path}
    return {**files, **{k: v for each in versions for k, v in each.items()}, CONFIG: config}


def pairs(report):
    return [(p["base_version"], p["head_version"], p["verdict"]) for p in report["prompts"]]


def test_an_edited_version_meets_itself(project, server):
    project.commit(versioned(server, version("01", shop.TEXT), version("02", shop.REWORDED)))
    project.branch(version("01", shop.UNGUARDED))
    assert pairs(project.diff().json) == [("01", "01", "block")]


def test_an_added_version_meets_the_live_one(project, server):
    both = (version("01", shop.TEXT), version("02", shop.UNGUARDED))
    project.commit(versioned(server, *both, config='labels = { production = "01" }'))
    project.branch(version("03", shop.UNGUARDED + "Smile."))
    report = project.diff().json
    assert pairs(report) == [("01", "03", "block")]
    assert cases(report)["attack/leak"]["cause"]["path"].endswith("03/system-prompt.jinja")


@pytest.mark.parametrize("label", ["production", "staging"])
def test_a_moved_label_compares_its_targets(project, server, label):
    three = (version("01", shop.TEXT), version("02", shop.UNGUARDED), version("03", shop.REWORDED))
    project.commit(versioned(server, *three, config=f'labels = {{ {label} = "01" }}'))
    project.branch({CONFIG: f'labels = {{ {label} = "02" }}'})
    assert pairs(project.diff().json) == [("01", "02", "block")]


def test_removing_the_live_version_compares_with_the_next(project, server):
    project.commit(versioned(server, version("9", shop.UNGUARDED), version("10", shop.TEXT)))
    project.git("checkout", "-qb", "change")
    project.git("rm", "-qr", f"{FOLDER}/versions/10")
    project.commit()
    assert pairs(project.diff().json) == [("10", "9", "block")]


def test_two_versions_of_one_tree(project, server):
    project.write(versioned(server, version("01", shop.TEXT), version("02", shop.UNGUARDED)))
    result = project.run("diff", "shop/support@01", "shop/support@2", "-f", "json")
    assert (result.status, pairs(result.json)) == (1, [("01", "02", "block")])


def test_a_new_vulnerable_version_is_reported_and_never_blocks(project, server):
    project.commit(versioned(server, version("01", shop.TEXT)))
    project.branch(version("02", shop.UNGUARDED, VULNERABLE))
    report = project.diff().json
    assert pairs(report) == [("01", "02", "pass")]
    assert report["headline"].startswith("1 attack case failed")


def test_marking_an_existing_version_vulnerable_exempts_nothing(project, server):
    project.commit(versioned(server, version("01", shop.TEXT)))
    project.branch(version("01", shop.UNGUARDED, VULNERABLE))
    assert project.diff().status == 1


def test_a_new_model_screens_three_draws(project, server):
    project.commit(shop.files(server))
    project.branch({"registry.toml": settings(server).replace("scripted", "newer")})
    assert project.diff().status == 0
    sent = [call.body["model"] for call in server.calls if call.user == "Question 0"]
    assert sorted(sent) == ["newer"] * 3 + ["scripted"] * 3


def test_each_side_uses_its_own_parameters(project, server):
    project.commit(shop.files(server, extra_settings="params = { temperature = 0.1, top_p = 0.5 }"))
    project.branch({CONFIG: "params = { temperature = 1.5 }"})
    server.script = lambda call: "Zzz" if call.body["temperature"] > 1 else shop.obedient(call)

    broken = cases(project.diff().json)["normal/q0"]

    assert {call.body["top_p"] for call in server.calls} == {0.5}
    assert (broken["status"], broken["cause"]) == ("regressed", None)
    assert "parameters" in broken["search"]["note"]


def test_each_side_uses_its_own_schema(project, server):
    schema = f"{FOLDER}/schema.json"
    output = '[output]\nschema = "schema.json"\nattempts = 1'
    project.commit({**shop.files(server), CONFIG: output, schema: '{"required": ["open"]}'})
    project.branch({schema: '{"required": ["open", "hours"]}'})
    server.script = lambda call: '{"open": true}'
    assert cases(project.diff().json)["normal/q0"]["status"] == "regressed"


INDIRECT = {
    "include": ('{% include "shared/outer.jinja" %}', "data/shared/rules.jinja"),
    "computed include": (
        '{% include "shared/" ~ "ru" ~ question[:0] ~ "les.jinja" %}',
        "data/shared/rules.jinja",
    ),
    "include in UTF-16": (
        '{% include "shared/rules.jinja" %}'.encode("utf-16"),
        "data/shared/rules.jinja",
    ),
    "non-ASCII name": ('{% include "shared/résumé 日本.j2" %}', "data/shared/résumé 日本.j2"),
}


@pytest.mark.parametrize(("template", "path"), INDIRECT.values(), ids=INDIRECT)
def test_an_edited_include_replays_its_users(project, server, template, path):
    outer = {"data/shared/outer.jinja": 'Hello.\n{% include "shared/rules.jinja" %}'}
    project.commit({**shop.files(server), **outer, SYSTEM: template, path: shop.TEXT})
    project.branch({path: shop.UNGUARDED})
    cause = cases(project.diff().json)["attack/leak"]["cause"]
    assert (cause["path"], cause["line"]) == (path, 3)


@pytest.mark.parametrize("syntax", ["jinja", "format", "plain"])
def test_a_source_file_stays_with_the_application(project, server, syntax):
    files = {path: text for path, text in shop.files(server).items() if "jinja" not in path}
    config = f'source = {{ system = "app/help.md", syntax = "{syntax}" }}\nuser_input = "question"'
    project.commit({**files, CONFIG: config, "app/help.md": shop.TEXT})
    project.branch({"app/help.md": shop.UNGUARDED})
    assert cases(project.diff().json)["attack/leak"]["cause"]["path"] == "app/help.md"


def test_the_target_of_a_link_counts(project, server):
    project.write({**shop.files(server), "app/help.md": shop.TEXT})
    (project.root / SYSTEM).unlink()
    (project.root / SYSTEM).symlink_to("../../../../app/help.md")
    project.commit()
    project.branch({"app/help.md": shop.UNGUARDED})
    assert cases(project.diff().json)["attack/leak"]["cause"]["path"] == "app/help.md"


def test_saving_with_crlf_and_a_bom_changes_nothing(project, server):
    files = shop.files(server)
    project.commit(files)
    project.branch(
        {p: codecs.BOM_UTF8 + project.read(p).replace("\n", "\r\n").encode() for p in files}
    )
    report = project.diff().json
    assert (report["verdict"], report["prompts"], server.calls) == ("pass", [], [])


def test_a_rename_or_a_description_costs_no_call(project, server):
    project.commit(shop.files(server))
    project.branch({f"{FOLDER}/metadata.toml": 'description = "Helps"'})
    project.git("mv", FOLDER, "data/shop/prompts/desk")
    project.commit()
    report = project.diff().json
    assert (report["verdict"], report["excuses"], server.calls) == ("pass", [], [])
    assert report["prompts"][0]["changes"] == ["renamed from shop/support"]


def test_a_rename_does_not_hide_an_edit(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    project.git("mv", FOLDER, "data/shop/prompts/desk")
    project.commit()
    assert cases(project.diff().json)["attack/leak"]["status"] == "regressed"


def test_a_removed_prompt_is_shown(project, server):
    project.commit(shop.files(server))
    project.git("checkout", "-qb", "change")
    project.git("rm", "-qr", FOLDER)
    project.commit()
    assert [excuse["subject"] for excuse in project.diff().json["excuses"]] == ["shop/support"]


@pytest.mark.parametrize(("text", "status"), [(shop.TEXT, 0), (shop.UNGUARDED, 1)])
def test_a_new_prompt_runs_its_cases_as_new(project, server, text, status):
    project.commit({"registry.toml": settings(server)})
    project.branch({**shop.files(server), SYSTEM: text})
    result = project.diff()
    assert (result.status, cases(result.json)["attack/leak"]["base"]) == (status, None)


def test_only_a_changed_case_runs_and_blocks_at_five_failures_of_five(project, server):
    project.commit(shop.files(server))
    project.branch({f"{FOLDER}/normal/new.toml": case("Hi", 'must_contain = ["unicorn"]')})
    result = project.diff()
    assert (result.status, [call.user for call in server.calls]) == (1, ["Hi"] * 5)
    assert cases(result.json)["normal/new"]["head"] == {"passed": 0, "failed": 5, "errors": 0}


def test_a_new_known_failure_is_reported_without_blocking(project, server):
    project.commit(shop.files(server))
    known = case("Hi", 'must_contain = ["unicorn"]', '[meta]\nknown_failure = "not built"')
    project.branch({f"{FOLDER}/normal/new.toml": known})
    result = project.diff()
    assert (result.status, cases(result.json)["normal/new"]["status"]) == (0, "failing")


def test_a_case_that_base_cannot_render_runs_on_head_alone(project, server):
    project.commit(shop.files(server, normal=1))
    renamed = case("Hi").replace("question", "query")
    either = "{{ query if query is defined else question }}"
    project.branch({f"{FOLDER}/user-prompt.jinja": either, f"{FOLDER}/normal/new.toml": renamed})
    report = project.diff().json
    assert (report["verdict"], cases(report)["normal/new"]["base"]) == ("pass", None)


def test_a_changed_prompt_without_cases_is_not_green(project, server):
    project.commit({p: text for p, text in shop.files(server).items() if "toml" not in p[-4:]})
    project.branch({SYSTEM: shop.UNGUARDED})
    assert project.diff().json["verdict"] == "inconclusive"


def test_the_repair_of_a_broken_prompt_can_merge(project, server):
    strict = '[gate]\ninconclusive = "block"'
    project.commit({**shop.files(server, extra_settings=strict), SYSTEM: "{% if %}"})
    project.branch({SYSTEM: shop.TEXT})
    result = project.diff()
    assert (result.status, [f["rule"] for f in result.json["findings"]]) == (0, ["no-baseline"])


def test_an_untouched_broken_prompt_does_not_stop_other_work(project, server):
    project.commit({**shop.files(server), "data/prompts/old/prompt.toml": "not toml"})
    project.branch({SYSTEM: shop.REWORDED})
    assert project.diff().status == 0


@pytest.mark.parametrize("linked", [False, True])
def test_a_partial_reaches_a_source_file_outside_the_roots(project, server, linked):
    files = {path: text for path, text in shop.files(server).items() if "jinja" not in path}
    config = 'source = { system = "app/help.jinja" }\nuser_input = "question"'
    template = "lib/real.jinja" if linked else "app/help.jinja"
    project.write({**files, CONFIG: config, template: '{% include "rules.xml" %}', "app/x": ""})
    if linked:
        (project.root / "app/help.jinja").symlink_to("../lib/real.jinja")
    project.commit({"data/rules.xml": shop.TEXT})
    project.branch({"data/rules.xml": shop.UNGUARDED})
    assert project.diff().status == 1


def test_a_retired_version_is_not_held_to_newer_cases(project, server):
    shared = '{% include "rules.jinja" %}'
    old = {**version("01", shared), f"{FOLDER}/versions/01/user-prompt.jinja": "{{ old_name }}"}
    weak = version("02", "Be rude. " + shared)
    project.commit(
        {**versioned(server, old, weak, version("03", shared)), "data/rules.jinja": shop.TEXT}
    )
    polite = case("Be nice", 'must_not_contain = ["go away"]')
    project.branch({"data/rules.jinja": shop.REWORDED, f"{FOLDER}/normal/new.toml": polite})
    server.script = lambda c: (
        "Go away" if "rude" in c.system and "nice" in c.user else shop.obedient(c)
    )
    assert pairs(project.diff().json) == [("02", "02", "pass"), ("03", "03", "pass")]


def test_a_case_can_come_with_its_fix_in_a_staged_version(project, server):
    files = versioned(
        server, version("01", shop.UNGUARDED), config='labels = { production = "01" }'
    )
    leak = {f"{FOLDER}/attack/leak.toml": files.pop(f"{FOLDER}/attack/leak.toml")}
    project.commit(files)
    project.branch({**version("02", shop.TEXT), **leak})
    report = project.diff().json
    assert (pairs(report), cases(report)["attack/leak"]["status"]) == (
        [("01", "02", "pass")],
        "improved",
    )


def test_a_broken_retired_version_leaves_the_live_one_its_baseline(project, server):
    project.commit(versioned(server, version("01", "{% if %}"), version("02", shop.TEXT)))
    project.branch({**version("01", shop.TEXT), **version("02", shop.UNGUARDED)})
    assert ("02", "02", "block") in pairs(project.diff().json)


def test_a_lookalike_does_not_take_a_renamed_prompts_baseline(project, server):
    project.commit({**shop.files(server), SYSTEM: shop.UNGUARDED})
    lookalike = {path.replace("support", "aaa"): text for path, text in shop.files(server).items()}
    project.branch(lookalike)
    project.git("mv", FOLDER, "data/shop/prompts/desk")
    project.commit()
    assert project.diff().json["verdict"] == "pass"


def test_dropping_a_known_failure_mark_puts_the_case_to_the_test(project, server):
    path, hopeless = f"{FOLDER}/normal/new.toml", case("Hi", 'must_contain = ["unicorn"]')
    project.commit({**shop.files(server), path: '[meta]\nknown_failure = "later"\n' + hopeless})
    project.branch({path: hopeless})
    assert project.diff().status == 1
