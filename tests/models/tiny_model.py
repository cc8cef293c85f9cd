"""A very small model with random weights, and the same model written out in numpy."""

import json

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = ["<end>", "system", "user", "assistant", *(f"w{number}" for number in range(60))]
WIDTH, HEADS, KEY_HEADS, LAYERS = 64, 4, 2, 2
HEAD = WIDTH // HEADS
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('No tools') }}{% endif %}"
    "{{ m.role }} {{ m.content }} {{ eos_token }} {% endfor %}"
    "{% if add_generation_prompt %}assistant{% endif %}"
)


def write_model(folder, dtype="BF16", shards=1, seed=0, **config):
    """Returns the config and the weights."""
    config = {
        "model_type": "llama",
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "vocab_size": len(WORDS),
        "max_position_embeddings": 128,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100,
        **config,
    }
    weights = _random_weights(np.random.default_rng(seed), config)
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    chat = {"chat_template": TEMPLATE, "eos_token": {"content": "<end>"}}
    (folder / "tokenizer_config.json").write_text(json.dumps(chat))
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    files = (
        [f"part-{n}.safetensors" for n in range(shards)] if shards > 1 else ["model.safetensors"]
    )
    places = {name: files[number % shards] for number, name in enumerate(weights)}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for file in files:
        _save(folder / file, {n: w for n, w in weights.items() if places[n] == file}, dtype)
    return config, weights


def _random_weights(random, config):
    def matrix(rows, columns):
        return random.normal(0, columns**-0.5, (rows, columns))

    weights = {"model.embed_tokens.weight": matrix(len(WORDS), WIDTH)}
    weights["model.norm.weight"] = random.uniform(0.5, 1.5, WIDTH)
    if not config.get("tie_word_embeddings"):
        weights["lm_head.weight"] = matrix(len(WORDS), WIDTH)
    for layer in (f"model.layers.{number}" for number in range(LAYERS)):
        for norm in ("input", "post_attention"):
            weights[f"{layer}.{norm}_layernorm.weight"] = random.uniform(0.5, 1.5, WIDTH)
        for part, heads in zip("qkvo", (HEADS, KEY_HEADS, KEY_HEADS, HEADS), strict=True):
            weights[f"{layer}.self_attn.{part}_proj.weight"] = matrix(heads * HEAD, WIDTH)
            if config["model_type"] == "qwen2" and part != "o":
                weights[f"{layer}.self_attn.{part}_proj.bias"] = random.normal(0, 0.5, heads * HEAD)
        for part, shape in {"gate": (96, WIDTH), "up": (96, WIDTH), "down": (WIDTH, 96)}.items():
            weights[f"{layer}.mlp.{part}_proj.weight"] = matrix(*shape)
    return weights


def _save(path, tensors, dtype):
    header, data = {}, b""
    for name, values in tensors.items():
        stored = values.astype("<f2" if dtype == "F16" else "<f4")
        if dtype == "BF16":
            stored = (stored.view("<u4") >> 16).astype("<u2")
        span = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": span}
        data += stored.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


def reference_logits(config, weights, tokens):
    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def heads(x):
        split = x.reshape(len(tokens), -1, HEAD).transpose(1, 0, 2)
        return np.repeat(split, HEADS // len(split), axis=0)

    def rotate(x):
        turned = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    angles = np.outer(range(len(tokens)), _frequencies(config))
    x = weights["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{number}" for number in range(LAYERS)):
        seen = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(linear(seen, f"{layer}.self_attn.{part}_proj")) for part in "qkv")
        scores = np.tril(np.exp(rotate(q) @ rotate(k).transpose(0, 2, 1) / HEAD**0.5))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).transpose(1, 0, 2)
        x = x + linear(mixed.reshape(len(tokens), WIDTH), f"{layer}.self_attn.o_proj")
        seen = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (linear(seen, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    head = "lm_head" if "lm_head.weight" in weights else "model.embed_tokens"
    return linear(norm(x, "model.norm"), head)


def _frequencies(config):
    plain = config["rope_theta"] ** -(np.arange(0, HEAD, 2) / HEAD)
    if not (scaling := config.get("rope_scaling")):
        return plain
    turns = scaling["original_max_position_embeddings"] * plain / (2 * np.pi)
    bounds = scaling["low_freq_factor"], scaling["high_freq_factor"]
    return plain * np.interp(turns, bounds, (1 / scaling["factor"], 1))
