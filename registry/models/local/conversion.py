"""Converting a model's safetensors weights to ctranslate2's 8-bit format, without torch."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (importing it teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from registry.errors import RegistryError
from registry.hashing import digest
from registry.models.local.folders import converted_models
from registry.models.local.source import Source

_FORMAT = 1
_MODEL_TYPES = ("llama", "mistral", "qwen2")  # one layout, with or without biases


class Weights:
    """A model's tensors by name, each read from its file when it is asked for."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files: dict[str, Path] = {}
        for path in files:
            try:
                with safe_open(path, "numpy") as file:
                    self._files |= dict.fromkeys(file.keys(), path)
            except SafetensorError as error:
                fix = "Fetch it again (in a clone: git lfs pull)."
                raise RegistryError(f"{path} is not a whole safetensors file. {fix}") from error

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if not (path := self._files.get(name)):
            raise RegistryError(f"The weights have no tensor '{name}'.")
        # Opened for each tensor, because an open file keeps all that was read from it in memory.
        with safe_open(path, "numpy") as file:
            if (dtype := file.get_slice(name).get_dtype()) not in ("F32", "F16", "BF16"):
                raise RegistryError(f"{path} holds {dtype} weights. Use an unquantized model.")
            return np.asarray(file.get_tensor(name), np.float32)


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
