"""The embedded runtime, on tiny random models; and, once, on a real one."""

import ctranslate2
import numpy as np
import pytest
from safetensors.numpy import save_file

from registry.models.local.conversion import converted
from registry.models.local.engine import Engine
from registry.models.local.source import Source
from registry.models.types import CallFailed, Draw, Request, RunStopped
from registry.settings import ModelSettings
from tests.models.tiny_model import reference_logits, write_model
from tests.support.pool import ask, question

LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    write_model(tmp_path / "tiny")
    return tmp_path / "tiny"


def local(folder, **params):
    return ModelSettings(f"local/{folder}", params={"max_tokens": 8, **params})


def chat(text, system="w1 w2 w3"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return Request(messages), Draw(text)


def repeats(count):
    return [(chat("w5")[0], Draw("c", number=number)) for number in range(count)]


@pytest.mark.parametrize(
    "variant",
    [
        {"tie_word_embeddings": True},
        {"model_type": "qwen2", "dtype": "F16", "sliding_window": 9, "use_sliding_window": False},
        {"model_type": "mistral", "dtype": "F32", "shards": 3},
        {"rope_scaling": LLAMA3},
    ],
)
def test_a_converted_model_computes_what_the_original_does(tmp_path, folder, variant):
    config, weights = write_model(tmp_path / "variant", **variant)
    generator = ctranslate2.Generator(str(converted(Source(str(tmp_path / "variant")), config)))
    tokens = list(range(4, 44))
    logits = np.array(generator.forward_batch([tokens]))[0]
    expected = reference_logits(config, weights, tokens)
    assert np.abs(logits - expected).mean() < 0.05 * expected.std()


def test_a_greedy_answer_does_not_depend_on_its_neighbours(folder):
    asks = [chat(" ".join(f"w{n + k}" for k in range(1 + n % 4))) for n in range(24)]
    model = local(folder, max_tokens=40)
    together = ask(model, asks).texts
    assert together == ask(model._replace(concurrency=1), asks).texts
    assert len(set(together)) > 12


def test_equal_greedy_requests_are_computed_once(folder, monkeypatch):
    rows, generate = [], Engine.generate
    monkeypatch.setattr(Engine, "generate", lambda e, jobs: rows.extend(jobs) or generate(e, jobs))
    assert len(set(ask(local(folder), repeats(40)).texts)) == len(rows) == 1


def test_samples_differ_and_an_unhonoured_seed_is_reported(folder):
    run = ask(local(folder, temperature=1, seed=3), repeats(10))
    assert len(set(run.texts)) > 5
    assert ["seed" in warning for warning in run.warnings] == [True]


def test_limits_stops_and_counts(folder):
    whole = ask(local(folder, max_tokens=6), [chat("w5")]).only
    assert (whole.ending, whole.input_tokens, whole.output_tokens) == ("cut_off", 9, 6)
    assert whole.cost == 0
    stop = whole.text.split()[3]
    stopped = ask(local(folder, stop=stop), [chat("w5")]).only
    assert (stopped.text, stopped.ending) == (whole.text.partition(stop)[0], "complete")


def test_a_bad_request_fails_alone(folder):
    tools = question("w1", tools=[{"type": "function"}]), Draw("tools")
    refused = Request([{"role": "tool", "content": "w1"}]), Draw("template")
    *failures, reply = ask(local(folder), [chat("w1 " * 200), tools, refused, chat("w1")]).outcomes
    for failure, words in zip(failures, ["holds 128", "offered tools", "No tools"], strict=True):
        assert type(failure) is CallFailed
        assert words in str(failure)
    assert reply.text


@pytest.mark.parametrize("params", [{"logit_bias": {}}, {"top_p": 7}, {"max_tokens": 0}])
def test_a_parameter_is_never_dropped(folder, params):
    assert f"'{next(iter(params))}'" in str(ask(local(folder, **params)).only)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("config.json", b'{"model_type": "gpt2"}', "architecture 'gpt2'"),
        ("config.json", b"{", "config.json is not"),
        ("tokenizer_config.json", b"{}", "no chat template"),
        ("model.safetensors", b"version https://git-lfs", "git lfs pull"),
    ],
)
def test_an_unusable_model_says_why(folder, file, content, words):
    (folder / file).write_bytes(content)
    run = ask(local(folder))
    assert isinstance(run.only, RunStopped)
    assert words in str(run.only)
    assert run.spending.calls == 0


def test_truncated_or_quantized_weights_say_why(folder):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    assert "not a whole safetensors file" in str(ask(local(folder)).only)
    save_file({"model.norm.weight": np.zeros(64, np.int8)}, file)
    assert "holds I8 weights" in str(ask(local(folder)).only)


def test_a_damaged_conversion_says_what_to_delete(folder, tmp_path):
    ask(local(folder))
    (file,) = tmp_path.glob("user-cache/registry/models/*/model.bin")
    file.write_bytes(file.read_bytes()[:1000])
    assert f"Delete {file.parent}" in str(ask(local(folder)).only)


def test_a_missing_folder_is_not_looked_for_on_the_hub(folder):
    assert "neither a folder" in str(ask(local(folder / "absent")).only)


def test_conversion_happens_once_and_new_weights_miss_the_cache(folder, tmp_path):
    def run():
        return ask(local(folder), [chat("w5")], cache=tmp_path / "answers").texts

    first = run()
    ask(local(folder))
    assert len(list((tmp_path / "user-cache/registry/models").iterdir())) == 1
    write_model(folder, seed=1)
    assert run() != first


@pytest.mark.real_model
def test_a_real_model_answers_from_its_prompt():
    model = local("HuggingFaceTB/SmolLM2-360M-Instruct", max_tokens=24)
    system = "Answer in one short sentence. The office is in Denver."
    reply = ask(model, [chat("Which city is the office in?", system)]).only
    assert "Denver" in reply.text
    assert reply.ending == "complete"
