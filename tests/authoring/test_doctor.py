import re

import pytest

from registry.forges.access import check_access
from registry.forges.environment import Flags
from registry.models.listings import listings
from registry.models.providers import DEFAULT_MODEL, listing_of
from registry.settings import ModelSettings
from tests.support import shop
from tests.support.forge import TOKEN, FakeForge
from tests.support.project import CHECKOUT, Project
from tests.support.server import Response, completion

KEY = "made-up-key-5150"
PRICED = "price = { input = 1, output = 2 }\n"


def by_subject(result):
    found = {}
    for check in result.json["checks"]:
        found.setdefault(check["subject"], (check["status"], check["message"]))
    return found


def test_a_healthy_project_gets_one_uncached_call_and_the_cost_of_a_run(project, server):
    project.commit(shop.files(server, extra_settings=PRICED))
    with FakeForge() as forge:
        first = project.run("doctor", env=forge.variables())
    assert (first.status, first.stderr, len(server.calls)) == (0, "", 1)
    assert [line.split()[0] for line in first.stdout.splitlines()] == ["ok"] * 4 + ["No"]
    project.branch({shop.SYSTEM: shop.TEXT.replace("brief", "terse")})  # as long as base
    plan = project.diff("--plan").json
    assert f"takes {plan['calls']} calls, at about ${plan['cost']:.4f}" in first.stdout
    assert all(request.startswith("GET") for request in forge.requests)
    assert by_subject(project.run("doctor", "-f", "json"))["forge"][0] == "skipped"
    assert len(server.calls) == 2


def test_every_problem_comes_with_its_fix_and_no_key_is_printed(project, server, tmp_path):
    entries = {
        "rejected": 'api_key_env = "MODEL_KEY"',
        "keyless": 'api_key_env = "UNSET_KEY"',
        "limited": "",
        "hot": "params = { temperature = 0 }",
        "thinker": "params = { max_completion_tokens = 5 }",
    }
    more = "".join(
        f'[models.{name}]\nname = "{name}"\nbase_url = "{server.url}"\n{entry}\n'
        for name, entry in entries.items()
    )
    project.commit(shop.files(server, extra_settings=more + "[gate]\nmax_calls = 4\n"))
    project.branch({shop.SYSTEM: shop.REWORDED})
    shallow = Project(tmp_path / "shallow")
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(shallow.root))
    replies = {
        "rejected": Response(401, {"error": {"message": f"Incorrect key {KEY}"}}),
        "limited": Response(429, {"error": {"message": "Slow down"}}),
        "hot": Response(400, {"error": {"message": "Unsupported value: 'temperature'"}}),
        "thinker": completion(None, "length"),
    }
    server.script = lambda call: replies.get(call.body["model"], "ready")
    with FakeForge() as forge:
        wrong = {"GITHUB_TOKEN": "made-up-wrong-token", "GITHUB_BASE_REF": "main", "MODEL_KEY": KEY}
        result = shallow.run("doctor", "-f", "json", env=forge.variables() | wrong)
    expected = {
        "models.default": ("ok", "answered in"),
        "models.rejected": ("problem", "Check MODEL_KEY"),
        "models.keyless": ("problem", "UNSET_KEY is not set"),
        "models.limited": ("problem", "rate limit"),
        "models.hot": ("problem", "'temperature' was rejected"),
        "models.thinker": ("problem", "Raise max_completion_tokens"),
        "cost": ("warning", "over max_calls"),
        "clone": ("problem", "fetch-depth: 0"),
        "forge": ("problem", "Check GITHUB_TOKEN"),
    }
    found = by_subject(result)
    assert {s: (found[s][0], words in found[s][1]) for s, (_, words) in expected.items()} == {
        subject: (status, True) for subject, (status, _) in expected.items()
    }
    assert (result.status, len(server.calls), "made-up" in result.output) == (2, 5, False)


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_the_forges_token(kind):
    with FakeForge(kind) as forge:
        variables = forge.variables()
        assert check_access(Flags(), variables)[0] == "ok"
        without = {name: value for name, value in variables.items() if value != TOKEN}
        assert "_TOKEN is not set" in check_access(Flags(), without)[1]
        forge.interfere = lambda method, usual: (200, {})
        by_hand = Flags(kind, f"{forge.origin}/api", "acme/shop")
        assert check_access(by_hand, {f"{kind.upper()}_TOKEN": TOKEN})[0] == "ok"
    assert forge.requests[-1] in ("GET /api/repos/acme/shop", "GET /api/projects/acme%2Fshop")


def test_validate_warns_of_a_shutdown_date(project, server):
    project.commit(
        {**shop.files(server), "registry.toml": '[models.default]\nname = "gpt-4o-mini"'}
    )
    result = project.run("validate")
    assert (result.status, "shut down on 2027-01-14" in result.stderr) == (0, True)


def test_no_model_that_we_suggest_is_due_to_shut_down():
    pages = [
        CHECKOUT / "README.md",
        CHECKOUT / "registry.toml",
        *CHECKOUT.glob("docs/*.md"),
        *CHECKOUT.glob("examples/*/*.ipynb"),
    ]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = {DEFAULT_MODEL, *re.findall(r"\b(?:openai|anthropic|gemini)/[\w.-]*\w", text)}
    assert listings() and listing_of(ModelSettings(DEFAULT_MODEL))
    listed = {name: listing_of(ModelSettings(name)) for name in named}
    assert [name for name, listing in listed.items() if listing and listing.shutdown] == []
