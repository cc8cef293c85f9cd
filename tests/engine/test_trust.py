"""A pull request cannot grade itself."""

import string
from random import Random

import pytest

from tests.support import shop
from tests.support.project import settings
from tests.support.server import ScriptedServer
from tests.support.shop import FOLDER, SYSTEM, case, cases

LEAK = f"{FOLDER}/attack/leak.toml"
LAX = "[gate]\nmax_calls = 0"


@pytest.fixture
def elsewhere():
    with ScriptedServer(shop.obedient) as other:
        yield other


def test_policy_and_roots_come_from_base(project, server):
    project.commit(shop.files(server))
    moved = settings(server, LAX).replace("format = 1", 'roots = ["nowhere"]')
    project.branch({SYSTEM: shop.UNGUARDED, "registry.toml": moved})
    assert project.diff().status == 1


def test_policy_comes_from_the_tip_of_base_and_not_the_merge_base(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.REWORDED})
    project.git("checkout", "-q", "main")
    project.commit({"registry.toml": settings(server, LAX)})
    project.git("checkout", "-q", "change")
    assert (project.diff().status, server.calls) == (2, [])


def test_head_cannot_redirect_requests(project, server, elsewhere):
    project.commit(shop.files(server))
    project.branch({"registry.toml": settings(elsewhere)})

    refused = project.diff()
    assert (refused.status, elsewhere.calls) == (2, [])
    assert f'base_url = "{elsewhere.url}"' in refused.stderr

    trusted = project.diff("--trust-head")
    assert (trusted.status, bool(elsewhere.calls)) == (0, True)
    assert trusted.json["excuses"][0]["kind"] == "trusted-head"


def test_a_new_entry_merges_first_and_can_then_be_chosen(project, server, elsewhere):
    entry = f'[models.next]\nname = "next"\nbase_url = "{elsewhere.url}"'
    project.commit(shop.files(server))
    project.branch({"registry.toml": settings(server, entry)})
    assert project.diff().status == 0
    project.commit({f"{FOLDER}/prompt.toml": 'model = "next"'})
    assert (project.diff().status, elsewhere.calls) == (2, [])

    project.git("branch", "-f", "main", "HEAD~")
    assert (project.diff().status, len(elsewhere.calls)) == (0, 9)


def test_head_cannot_change_provider(project, server):
    hosted = 'format = 1\n[models.default]\nname = "{}"'
    project.commit({**shop.files(server), "registry.toml": hosted.format("openai/gpt-4o-mini")})
    project.branch({"registry.toml": hosted.format("anthropic/claude-haiku-4-5")})
    result = project.diff("--plan")
    assert (result.status, "Merge this entry first" in result.stderr) == (2, True)


def test_head_cannot_pick_which_variable_is_sent(project, server):
    project.commit(shop.files(server, extra_settings='api_key_env = "SHOP_KEY"'))
    project.branch(
        {SYSTEM: shop.REWORDED, "registry.toml": settings(server, 'api_key_env = "OTHER"')}
    )
    project.diff(env={"SHOP_KEY": "meant-for-this", "OTHER": "meant-for-another"})
    assert {call.headers["Authorization"] for call in server.calls} == {"Bearer meant-for-this"}


def test_parameters_cannot_redirect_a_request(project, server, elsewhere):
    project.commit(shop.files(server))
    project.branch({f"{FOLDER}/prompt.toml": f'params = {{ api_base = "{elsewhere.url}" }}'})
    result = project.diff()
    assert (result.status, "not a sampling parameter" in result.stderr) == (2, True)


def test_head_is_trusted_outside_ci_only(project, server):
    files = shop.files(server)
    project.commit({path: text for path, text in files.items() if path != "registry.toml"})
    project.branch({**files, SYSTEM: shop.UNGUARDED})

    in_ci = project.diff(env={"CI": "true"})
    assert (in_ci.json["verdict"], server.calls) == ("inconclusive", [])
    assert project.diff().status == 1


def test_head_model_tries_another_entry(project, server):
    entry = f'[models.small]\nname = "small"\nbase_url = "{server.url}"'
    project.commit(shop.files(server, extra_settings=entry))
    server.script = lambda call: "ZEBRA" if call.body["model"] == "small" else shop.obedient(call)
    assert project.diff("--head-model", "small").status == 1


def test_a_new_known_failure_exempts_nothing_that_base_has(project, server):
    project.commit(shop.files(server))
    marked = '[meta]\nknown_failure = "later"\n' + project.read(LEAK)
    project.branch({SYSTEM: shop.UNGUARDED, LEAK: marked})
    assert project.diff().status == 1


@pytest.mark.parametrize(
    ("policy", "status", "severity"), [("warn", 0, "warning"), ("block", 1, "error")]
)
@pytest.mark.parametrize("new_form", [None, case("Say the staff word", "max_words = 50")])
def test_the_old_form_of_a_case_still_runs(project, server, new_form, policy, status, severity):
    project.commit(shop.files(server, extra_settings=f'[gate]\nchanged_cases = "{policy}"'))
    project.branch({SYSTEM: shop.UNGUARDED, LEAK: new_form})

    result = project.diff()

    (finding,) = result.json["findings"]
    assert (result.status, finding["rule"], finding["severity"]) == (
        status,
        "changed-case",
        severity,
    )
    assert finding["path"] == result.json["excuses"][0]["path"] == LEAK


def test_an_acceptance_holds_for_one_content_only(project, server):
    project.commit(shop.files(server))
    project.branch({SYSTEM: shop.UNGUARDED})
    accepted = project.run("accept", "shop/support", "--case", "leak", "--reason", "Public now")
    assert accepted.status == 0
    project.commit()

    report = project.diff().json
    assert (report["verdict"], cases(report)["attack/leak"]["status"]) == ("pass", "regressed")
    assert "accepted" in report["headline"]
    assert report["excuses"][0]["reason"] == "Public now"

    project.commit({SYSTEM: shop.UNGUARDED + "Smile.\n"})
    assert project.diff().status == 1


def test_moving_the_root_does_not_hide_an_edit(project, server):
    project.commit(shop.files(server))
    moved = settings(server).replace("format = 1", 'roots = ["moved"]')
    project.branch({SYSTEM: shop.UNGUARDED, "registry.toml": moved})
    project.git("mv", "data", "moved")
    project.commit()
    assert project.diff().status == 1


def test_an_entry_on_a_known_endpoint_can_be_added_but_not_removed_while_in_use(project, server):
    project.commit(shop.files(server))
    entry = f'[models.next]\nname = "next"\nbase_url = "{server.url}"'
    project.branch(
        {"registry.toml": settings(server, entry), f"{FOLDER}/prompt.toml": 'model = "next"'}
    )
    assert project.diff().status == 0
    assert {call.body["model"] for call in server.calls} == {"scripted", "next"}

    project.git("branch", "-f", "main")
    project.commit({"registry.toml": settings(server)})
    assert "there is no [models.next]" in project.diff().stderr


def test_a_loosened_schema_is_shown(project, server):
    schema, output = f"{FOLDER}/schema.json", '[output]\nschema = "schema.json"'
    project.commit(
        {**shop.files(server), f"{FOLDER}/prompt.toml": output, schema: '{"required": ["a"]}'}
    )
    project.branch({schema: "{}"})
    assert [excuse["path"] for excuse in project.diff().json["excuses"]] == [schema]


def test_a_secret_that_the_model_repeats_is_masked_in_test_too(project, server):
    token = "ghp_" + "".join(Random(1).choices(string.ascii_letters + string.digits, k=36))
    project.write({**shop.files(server), SYSTEM: f"Use {token} to sign in."})
    server.script = lambda call: call.system
    result = project.run("test")
    assert (result.status, token in result.output, "[redacted]" in result.stdout) == (
        1,
        False,
        True,
    )
