"""Which models can be converted, and what llama.cpp has to be told about their shape.

A model that was converted wrongly loads and writes nonsense. So this accepts only what has been
compared with the output of llama.cpp's own converter, and every other model goes to mistral.rs.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import frozen

Metadata = dict[str, Any]

_NAMES = {
    "LlamaForCausalLM": "llama",
    "SmolLM3ForCausalLM": "smollm3",
    "GraniteForCausalLM": "granite",
}
_UNSUPPORTED_FEATURES = (
    "attention_bias",
    "mlp_bias",
    "quantization_config",
    "rope_interleaved",
    "rope_scaling",
    "sliding_window",
)
_GRANITE_SCALES = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}
BLOCK = 32
"""The weights in a row are quantised in groups of this many."""


class NotConvertibleError(Exception):
    """The model may be sound, but has something that the converter does not know."""


@frozen
class TensorPlan:
    """A tensor's name in each format. `rotary_heads` is set if its rows have to be reordered."""

    source: str
    target: str
    shape: tuple[int, ...]
    rotary_heads: int = 0


@frozen
class Architecture:
    name: str
    vocabulary_size: int
    metadata: Metadata
    tensors: tuple[TensorPlan, ...]


def architecture_of(config: Any) -> Architecture:
    """From the contents of config.json."""
    try:
        name = _NAMES.get(config["architectures"][0])
        if name is None:
            raise NotConvertibleError(f"its architecture is {config['architectures'][0]}")
        _check_features(name, config)
        metadata = {f"{name}.{key}": value for key, value in _metadata(name, config).items()}
        return Architecture(name, int(config["vocab_size"]), metadata, _tensors(config))
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise NotConvertibleError(f"its config.json is of an unknown kind: {error!r}") from None


def _check_features(name: str, config: Mapping[str, Any]) -> None:
    for feature in _UNSUPPORTED_FEATURES:
        if config.get(feature):
            raise NotConvertibleError(f"it uses {feature}")
    if config.get("hidden_act", "silu") != "silu":
        raise NotConvertibleError(f"its activation is {config['hidden_act']}")
    rope = _rope(config)
    if rope.get("rope_type", "default") != "default" or rope.get("partial_rotary_factor", 1) != 1:
        raise NotConvertibleError("its position encoding is scaled or partial")
    if config.get("head_dim") not in (None, _head_size(config)):
        raise NotConvertibleError("its attention heads have a non-standard size")
    if config["hidden_size"] % BLOCK or config["intermediate_size"] % BLOCK:
        raise NotConvertibleError(f"its width is not a multiple of {BLOCK}")
    if name == "smollm3" and list(map(bool, config["no_rope_layers"])) != _rope_pattern(config):
        raise NotConvertibleError("it leaves the position encoding out of other layers")


def _rope(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Version 5 of transformers moved these settings into an object of their own."""
    return {**config, **(config.get("rope_parameters") or {})}


def _rope_pattern(config: Mapping[str, Any]) -> list[bool]:
    """SmolLM3 has no position encoding in every fourth layer."""
    return [layer % 4 != 3 for layer in range(config["num_hidden_layers"])]


def _head_size(config: Mapping[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _key_heads(config: Mapping[str, Any]) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _metadata(name: str, config: Mapping[str, Any]) -> Metadata:
    """A value's Python type decides its type in the file."""
    metadata: Metadata = {
        "block_count": int(config["num_hidden_layers"]),
        "context_length": int(config["max_position_embeddings"]),
        "embedding_length": int(config["hidden_size"]),
        "feed_forward_length": int(config["intermediate_size"]),
        "vocab_size": int(config["vocab_size"]),
        "attention.head_count": int(config["num_attention_heads"]),
        "attention.head_count_kv": _key_heads(config),
        "attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "rope.freq_base": float(_rope(config)["rope_theta"]),
        "rope.dimension_count": _head_size(config),
    }
    if name == "granite":
        metadata |= {key: float(config[setting]) for key, setting in _GRANITE_SCALES.items()}
    if name == "smollm3":
        metadata["attention.rope_pattern"] = _rope_pattern(config)
    return metadata


def _tensors(config: Mapping[str, Any]) -> tuple[TensorPlan, ...]:
    width = config["hidden_size"]
    inner = config["intermediate_size"]
    keys = _key_heads(config) * _head_size(config)
    table = (config["vocab_size"], width)
    in_each_layer = (
        ("input_layernorm", "attn_norm", (width,), 0),
        ("self_attn.q_proj", "attn_q", (width, width), config["num_attention_heads"]),
        ("self_attn.k_proj", "attn_k", (keys, width), _key_heads(config)),
        ("self_attn.v_proj", "attn_v", (keys, width), 0),
        ("self_attn.o_proj", "attn_output", (width, width), 0),
        ("post_attention_layernorm", "ffn_norm", (width,), 0),
        ("mlp.gate_proj", "ffn_gate", (inner, width), 0),
        ("mlp.up_proj", "ffn_up", (inner, width), 0),
        ("mlp.down_proj", "ffn_down", (width, inner), 0),
    )
    tensors = [
        TensorPlan("model.embed_tokens.weight", "token_embd.weight", table),
        TensorPlan("model.norm.weight", "output_norm.weight", (width,)),
    ]
    if not config.get("tie_word_embeddings", config["architectures"] == ["SmolLM3ForCausalLM"]):
        tensors.append(TensorPlan("lm_head.weight", "output.weight", table))
    for layer in range(config["num_hidden_layers"]):
        for source, target, shape, heads in in_each_layer:
            source_name = f"model.layers.{layer}.{source}.weight"
            tensors.append(TensorPlan(source_name, f"blk.{layer}.{target}.weight", shape, heads))
    return tuple(tensors)
