"""From a publisher's weights to ctranslate2's 8-bit format, once, without torch."""

import json
import math
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from registry.errors import RegistryError
from registry.hashing import digest
from registry.models.local.folders import converted_models
from registry.models.local.source import Source

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LONGEST_HEADER = 100_000_000  # the format's own limit
_FORMAT = 1
_MODEL_TYPES = ("llama", "mistral", "qwen2")  # one layout, with or without biases


class Weights:
    def __init__(self, files: Iterable[Path]) -> None:
        self._tensors: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for path in files:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                try:
                    header = dict(json.loads(file.read(length if length < _LONGEST_HEADER else 0)))
                except (ValueError, TypeError) as error:
                    raise _damaged(path) from error
            self._tensors |= {name: (path, 8 + length, entry) for name, entry in header.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._tensors:
            raise RegistryError(f"The weights have no tensor '{name}'.")
        path, start, entry = self._tensors[name]
        if entry["dtype"] not in _STORED_AS:
            raise RegistryError(f"{path} holds {entry['dtype']} weights. Use an unquantized model.")
        count, offset = math.prod(entry["shape"]), start + entry["data_offsets"][0]
        values = np.fromfile(path, _STORED_AS[entry["dtype"]], count, offset=offset)
        if values.size != count:
            raise _damaged(path)
        if entry["dtype"] == "BF16":  # the upper half of a float32
            values = values.astype("<u4")
            values <<= 16
            values = values.view("<f4")
        return values.astype(np.float32, copy=False).reshape(entry["shape"])


def _damaged(path: Path) -> RegistryError:
    return RegistryError(
        f"{path} is not a whole safetensors file. Fetch it again (in a clone: git lfs pull)."
    )


def check_architecture(config: Mapping[str, Any]) -> None:
    scaling = _rope(config).get("rope_type") or _rope(config).get("type") or "default"
    window = config.get("sliding_window") and config.get("use_sliding_window", True)
    unsupported = {
        f"the architecture '{config.get('model_type')}'": config.get("model_type")
        not in _MODEL_TYPES,
        f"the activation '{config.get('hidden_act')}'": config.get("hidden_act", "silu") != "silu",
        f"'{scaling}' position scaling": scaling not in ("default", "llama3"),
        "sliding-window attention": window,
        "quantized weights": config.get("quantization_config"),
    }
    for feature, present in unsupported.items():
        if present:
            raise RegistryError(
                f"The embedded runtime does not support {feature}. It runs plain "
                f"{', '.join(_MODEL_TYPES)} models; serve others (with Ollama or vLLM, say) "
                "and set base_url."
            )


def converted(source: Source, config: Mapping[str, Any]) -> Path:
    files = source.weights()
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    folder = converted_models() / digest(_FORMAT, config, stamps)[:16]
    if folder.is_dir():
        return folder
    spec = _specification(config, Weights(files))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "model"
        draft.mkdir()
        spec.save(str(draft))
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # or another run got there first
                raise
    return folder


def _rope(config: Mapping[str, Any]) -> dict[str, Any]:
    stated = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), **stated}


def _specification(config: Mapping[str, Any], weights: Weights) -> Any:
    from ctranslate2 import specs

    rope, heads = _rope(config), config["num_attention_heads"]
    scaling = {}
    if "low_freq_factor" in rope:
        scaling = {
            "rotary_scaling_type": specs.RotaryScalingType.Llama3,
            "rotary_scaling_factor": rope["factor"],
            "original_max_position_embeddings": rope["original_max_position_embeddings"],
        }
    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        heads,
        num_heads_kv=config.get("num_key_value_heads") or heads,
        head_dim=config.get("head_dim"),
        activation=specs.Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=rope["rope_theta"],
        **scaling,
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.layer_norm.gamma = weights["model.norm.weight"]
    tied = config.get("tie_word_embeddings") or "lm_head.weight" not in weights
    _fill(decoder.embeddings, weights, "model.embed_tokens")
    _fill(decoder.projection, weights, "model.embed_tokens" if tied else "lm_head")
    for number, layer in enumerate(decoder.layer):
        _fill_layer(layer, weights, f"model.layers.{number}")
        if scaling:
            layer.self_attention.rotary_low_freq_factor = float(rope["low_freq_factor"])
            layer.self_attention.rotary_high_freq_factor = float(rope["high_freq_factor"])
    # Tokens are named by their numbers, which leaves all knowledge of text to the tokenizer.
    spec.register_vocabulary([str(token) for token in range(config["vocab_size"])])
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = "0"
    spec.config.layer_norm_epsilon = config.get("rms_norm_eps", 1e-6)
    spec.validate()
    return spec


def _fill_layer(layer: Any, weights: Weights, name: str) -> None:
    attention, feed_forward = layer.self_attention, layer.ffn
    attention.layer_norm.gamma = weights[f"{name}.input_layernorm.weight"]
    _fill(attention.linear[0], weights, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
    _fill(attention.linear[1], weights, f"{name}.self_attn.o_proj")
    feed_forward.layer_norm.gamma = weights[f"{name}.post_attention_layernorm.weight"]
    _fill(feed_forward.linear_0, weights, f"{name}.mlp.gate_proj")
    _fill(feed_forward.linear_0_noact, weights, f"{name}.mlp.up_proj")
    _fill(feed_forward.linear_1, weights, f"{name}.mlp.down_proj")


def _fill(matrix: Any, weights: Weights, *names: str) -> None:
    """Quantize each matrix as it is read, so that the model is never in memory at full size."""
    matrix.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
    if f"{names[0]}.bias" in weights:
        matrix.bias = np.concatenate([weights[f"{name}.bias"] for name in names])
    matrix.validate()
    matrix.optimize("int8")
