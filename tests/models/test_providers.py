import pytest

from registry.errors import MissingExtra, RegistryError
from registry.models import transport
from registry.models.budget import price_of
from registry.models.providers import configured_keys, missing_key, provider_of
from registry.settings import ModelSettings, Price
from tests.support.pool import open_pool

SERVED = ModelSettings("openai/gpt-4o-mini", base_url="http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("openai/anything", "openai"),
        ("gpt-4o-mini", "openai"),
        ("o3", "openai"),
        ("claude-haiku-4-5", "anthropic"),
        ("amazon.nova-lite-v1:0", "bedrock"),
        ("openrouter/openai/gpt-4o", "openrouter"),
        ("bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/m", "bedrock"),
        ("local/Org/Model", "local"),
    ],
)
def test_a_name_leads_to_its_provider(name, provider):
    assert provider_of(ModelSettings(name)) == provider


@pytest.mark.parametrize(
    "name",
    [
        "openai",
        "mystery",
        "openai/",
        "huggingface/https://a.invalid",
        "bedrock/arn:aws:bedrock:a.invalid/:1:m",
    ],
)
def test_an_unrecognisable_name_matches_nothing_and_is_refused(name):
    assert provider_of(ModelSettings(name)) == f"unknown:{name}"
    with pytest.raises(RegistryError, match="provider/model"):
        open_pool().model(ModelSettings(name))


def test_prices():
    assert price_of(ModelSettings("gpt-4o-mini")) == Price(0.15, 0.6, 0.075)
    assert price_of(ModelSettings("gpt-4o-mini", price=Price(1, 2))) == Price(1, 2, 0.5)
    assert price_of(ModelSettings("local/Org/Model")) == Price(0, 0)
    assert price_of(ModelSettings("ollama/gpt-4o-mini")) is None
    assert price_of(SERVED) is None


def test_only_a_plainly_absent_key_is_missing(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    monkeypatch.delenv("MODEL_KEY", raising=False)
    assert "OPENAI_API_KEY" in missing_key(ModelSettings("openai/gpt-4o-mini"))
    assert "MODEL_KEY" in missing_key(SERVED._replace(api_key_env="MODEL_KEY"))
    for keyless in (SERVED, ModelSettings("bedrock/any"), ModelSettings("local/any")):
        assert missing_key(keyless) is None


def test_a_providers_own_variables_are_masked(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    assert "made-up-secret" in configured_keys([ModelSettings("bedrock/any")])


@pytest.mark.parametrize(
    ("name", "scheduler", "extra"),
    [("anthropic/a", None, "ci"), ("local/a", None, "local"), ("openai/a", "tcp://x", "dask")],
)
def test_a_missing_extra_is_named(monkeypatch, name, scheduler, extra):
    monkeypatch.setattr(transport, "find_spec", lambda module: None)
    with pytest.raises(MissingExtra, match=rf"pip install .*\[{extra}\]"):
        open_pool(scheduler=scheduler).model(ModelSettings(name))
