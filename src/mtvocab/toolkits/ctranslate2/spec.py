"""Writes the weights of a Marian or Bart model as CTranslate2 names them.

Its own converter assumes the layout of OPUS-MT: padding in the last row, which it removes, and a
decoder that starts from a zero embedding. Ours pads with row 0 and starts from `<bos>`.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from numpy.typing import NDArray

from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, quote, suggest
from mtvocab.specials import BOS_TOKEN, EOS_TOKEN, UNK_TOKEN

_ACTIVATIONS = {
    "gelu": specs.Activation.GELU,
    "gelu_python": specs.Activation.GELU,
    "gelu_fast": specs.Activation.GELUTanh,
    "gelu_new": specs.Activation.GELUTanh,
    "gelu_pytorch_tanh": specs.Activation.GELUTanh,
    "quick_gelu": specs.Activation.GELUSigmoid,
    "relu": specs.Activation.RELU,
    "silu": specs.Activation.SWISH,
    "swish": specs.Activation.SWISH,
}


def write_model(model: Any, data: TokenizerData, folder: Path, quantization: str) -> None:
    """Write `model.bin`, the vocabularies and `config.json` into a new folder."""
    config = model.config
    if config.activation_function not in _ACTIVATIONS:
        raise MtvocabError(
            f"CTranslate2 lacks the model's activation, {quote(config.activation_function)}. "
            f"Train with another. {suggest(config.activation_function, _ACTIVATIONS)}"
        )
    shared = {
        "pre_norm": False,
        "activation": _ACTIVATIONS[config.activation_function],
        "layernorm_embedding": config.model_type == "bart",
    }
    encoder = specs.TransformerEncoderSpec(
        config.encoder_layers, config.encoder_attention_heads, **shared
    )
    decoder = specs.TransformerDecoderSpec(
        config.decoder_layers, config.decoder_attention_heads, **shared
    )
    encoder.embeddings[0].weight = _copy(model.get_encoder().embed_tokens.weight)
    decoder.embeddings.weight = _copy(model.get_decoder().embed_tokens.weight)
    _set_stack(encoder, model.get_encoder())
    _set_stack(decoder, model.get_decoder())
    decoder.projection.weight = _copy(model.lm_head.weight)
    decoder.projection.bias = _copy(model.final_logits_bias[0])

    spec = specs.TransformerSpec(encoder, decoder)
    spec.register_source_vocabulary(tokens_of(data.source.backend))
    spec.register_target_vocabulary(tokens_of(data.target.backend))
    spec.config.unk_token, spec.config.eos_token = UNK_TOKEN, EOS_TOKEN
    spec.config.bos_token = spec.config.decoder_start_token = BOS_TOKEN
    # `tokenize` leaves the special tokens out, so the model adds them.
    spec.config.add_source_bos = data.template == "bos_eos"
    spec.config.add_source_eos = data.template != "bare"
    spec.validate()
    spec.optimize(quantization)
    folder.mkdir()
    spec.save(str(folder))


def _set_stack(spec: Any, stack: Any) -> None:
    """Copy an encoder or a decoder into `spec`, but for its token embeddings."""
    spec.scale_embeddings = math.sqrt(stack.config.d_model) if stack.config.scale_embedding else 1.0
    first_position = getattr(stack.embed_positions, "offset", 0)  # Bart skips two rows
    spec.position_encodings.encodings = _copy(stack.embed_positions.weight[first_position:])
    if hasattr(stack, "layernorm_embedding"):
        _set_norm(spec.layernorm_embedding, stack.layernorm_embedding)
    for layer_spec, layer in zip(spec.layer, stack.layers, strict=True):
        _set_layer(layer_spec, layer)


def _set_layer(spec: Any, layer: Any) -> None:
    own = layer.self_attn
    _set_linear(spec.self_attention.linear[0], own.q_proj, own.k_proj, own.v_proj)
    _set_linear(spec.self_attention.linear[1], own.out_proj)
    _set_norm(spec.self_attention.layer_norm, layer.self_attn_layer_norm)
    if cross := getattr(layer, "encoder_attn", None):
        _set_linear(spec.attention.linear[0], cross.q_proj)
        _set_linear(spec.attention.linear[1], cross.k_proj, cross.v_proj)
        _set_linear(spec.attention.linear[2], cross.out_proj)
        _set_norm(spec.attention.layer_norm, layer.encoder_attn_layer_norm)
    _set_linear(spec.ffn.linear_0, layer.fc1)
    _set_linear(spec.ffn.linear_1, layer.fc2)
    _set_norm(spec.ffn.layer_norm, layer.final_layer_norm)


def _set_linear(spec: Any, *layers: Any) -> None:
    """Copy linear layers into `spec`. Several, which read the same input, become one."""
    spec.weight = np.concatenate([_copy(layer.weight) for layer in layers])
    spec.bias = np.concatenate([_copy(layer.bias) for layer in layers])


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = _copy(norm.weight), _copy(norm.bias)


def _copy(tensor: Any) -> NDArray[np.float32]:
    # Quantisation scales its input in place, which would reach the tensor through a view.
    return tensor.detach().numpy().copy()
