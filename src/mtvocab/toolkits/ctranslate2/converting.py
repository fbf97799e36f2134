"""Converts a Marian or Bart model for CTranslate2, and checks the result against the original.

CTranslate2's own converter assumes the layout of OPUS-MT: padding in the last row, which it
removes, and a decoder that starts from a zero embedding. Ours pads with row 0 and starts from
`<bos>`, so the weights are written here, under CTranslate2's names.
"""

import copy
import math
import os
import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from ctranslate2 import specs
from numpy.typing import NDArray
from transformers import BartForConditionalGeneration, MarianMTModel

from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.standard import AROUND
from mtvocab.core.vocabulary import ROLES, TokenizerData
from mtvocab.errors import MtvocabError, option, quote, suggest, warn
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, kind_of
from mtvocab.models.adapting import adapt_to_ours
from mtvocab.models.files import load_model, require_plain
from mtvocab.models.fit import Needs, require_fit
from mtvocab.specials import BOS_ID, BOS_TOKEN, EOS_ID, EOS_TOKEN, SPECIAL_TOKENS, UNK_TOKEN
from mtvocab.verifying.findings import other_framing

# In log-probability. Rounding gives some 1e-5, and a wrong conversion 1e-1 or more.
_TOLERANCE = 1e-3
_QUANTIZATION_TOLERANCE = 0.25  # for the mean difference, where the other is for the greatest

_LENGTHS = (1, 3, 8, 13, 21, 34)

# Settings of `generate` that a converted model does not keep, and their keywords in CTranslate2.
_SEARCH_SETTINGS = {
    "num_beams": "beam_size",
    "length_penalty": "length_penalty",
    "repetition_penalty": "repetition_penalty",
    "no_repeat_ngram_size": "no_repeat_ngram_size",
    "min_length": "min_decoding_length, which is 1 less",
    "min_new_tokens": "min_decoding_length",
    "max_length": "max_decoding_length, which is 1 less",
    "max_new_tokens": "max_decoding_length",
    "num_return_sequences": "num_hypotheses",
    "forced_bos_token_id": "target_prefix",
    "bad_words_ids": "suppress_sequences",
    "suppress_tokens": "suppress_sequences",
    "do_sample": "sampling_topk",
    "top_k": "sampling_topk",
    "top_p": "sampling_topp",
    "temperature": "sampling_temperature",
}
# Those that change a translation, and that CTranslate2 has no keyword for.
_WITHOUT_KEYWORD = (
    "sequence_bias",
    "begin_suppress_tokens",
    "force_words_ids",
    "encoder_repetition_penalty",
    "encoder_no_repeat_ngram_size",
    "exponential_decay_length_penalty",
)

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


def as_the_model_learned(model: Any, data: TokenizerData) -> TokenizerData:
    """Return `data` with the framing of the tokenizer in the model's folder, or refuse it.

    A model in memory may have learned more since it was loaded, so a pair is taken at its word.
    """
    from_folder = isinstance(model, Path)
    folder = model if from_folder else Path(getattr(model, "name_or_path", None) or os.devnull)
    has_tokenizer = (folder / TOKENIZER).exists() or kind_of(folder) is PathKind.OURS
    if has_tokenizer and (from_folder or not data.is_pair):
        own = load(folder)
        if any(tokens_of(own.of(r).backend) != tokens_of(data.of(r).backend) for r in ROLES):
            raise MtvocabError(
                f"{folder}: the model was saved with another vocabulary. Export the tokenizer of "
                "that folder, or carry the model over with `adapt_model`."
            )
        if data.is_pair and data.framing.source != own.framing.source:
            raise MtvocabError(
                f"{folder}: {other_framing(data.framing.source, own.framing.source)} Export the "
                "tokenizer of that folder, which says what the model learned."
            )
        return data if data.is_pair else replace(data, framing=own.framing, is_pair=True)
    if not data.is_pair:
        raise MtvocabError(
            "A JointBPETokenizer does not say which special tokens the model's sources had. Export "
            "the TranslationTokenizer that it was trained with, or give as model the folder in "
            "which both were saved."
        )
    return data


def prepared(model: Any, data: TokenizerData) -> Any:
    """Return a copy of a model, or the model in a folder, as the conversion needs it.

    That is on the CPU, in float32, without dropout and without spare rows.
    """
    from_folder = isinstance(model, Path)
    if from_folder:
        model = load_model(model)
    require_plain(model)
    remedy = "Nothing was exported. Export the tokenizer that the model was trained with."
    require_fit(model, Needs.of(data), remedy)
    if not isinstance(model, MarianMTModel | BartForConditionalGeneration):
        raise MtvocabError(
            f"Cannot convert a {type(model).__name__}: the export takes a MarianMTModel or a "
            "BartForConditionalGeneration. For others, try CTranslate2's own "
            "ct2-transformers-converter, and check the result with `mtvocab verify`."
        )
    _name_search_settings(vars(model.generation_config), tokens_of(data.target.backend))
    model = (model if from_folder else copy.deepcopy(model)).to("cpu", torch.float32).eval()
    return adapt_to_ours(model, data, data)  # which drops the spare rows


def _name_search_settings(settings: Mapping[str, Any], tokens: list[str]) -> None:
    """Warn of the settings of `generate` that are lost, with tokens in place of their IDs."""

    def spelled(ids: Any) -> Any:
        return tokens[ids] if isinstance(ids, int) else list(map(spelled, ids))

    def shown(key: str) -> str:
        value = settings[key]
        if key == "sequence_bias":
            pairs = value.items() if isinstance(value, dict) else value
            value = [[spelled(ids), bias] for ids, bias in pairs]
        elif key == "suppress_tokens":  # each is a sequence of one token there
            value = [[token] for token in spelled(value)]
        elif key == "forced_bos_token_id":  # a prefix of one token
            value = spelled([value])
        elif key in ("bad_words_ids", "begin_suppress_tokens", "force_words_ids"):
            value = spelled(value)
        return f"{key}={value}"

    given = {key for key, value in settings.items() if value is not None}
    if lost := [
        f"{shown(k)} (there: {name})" for k, name in _SEARCH_SETTINGS.items() if k in given
    ]:
        warn(f"CTranslate2 saves no search settings. Pass to translate_batch: {', '.join(lost)}.")
    if lost := [shown(key) for key in _WITHOUT_KEYWORD if key in given]:
        warn(f"CTranslate2 has no setting for {', '.join(lost)}, so it may translate otherwise.")


def convert(
    model: Any, data: TokenizerData, scratch: Path, quantization: str, approximate: bool
) -> Path:
    """Write a `prepared` model into `scratch`, check it, and return its folder.

    Quantisation would hide a small fault, so float32 is checked first in any case.
    """
    _write_model(model, data, scratch / "float32", "float32")
    worst = _deviations(model, data, scratch / "float32").max()
    if not worst <= _TOLERANCE:  # also true of NaN
        raise MtvocabError(
            f"Nothing was exported: CTranslate2's log-probabilities differ from the model's by "
            f"up to {worst:.2g}. It computes a stock Marian or Bart: check that the weights "
            "are finite, merge any adapters, and remove hooks and changed layers."
        )
    if quantization != "float32":
        _write_model(model, data, scratch / quantization, quantization)
        mean = _deviations(model, data, scratch / quantization).mean()
        if not (mean <= _QUANTIZATION_TOLERANCE or approximate):
            raise MtvocabError(
                f"Nothing was exported: in {quantization}, log-probabilities differ from "
                f"the model's by {mean:.2g} on average. Choose a wider type, or pass "
                f"{option('approximate')} and score a test set."
            )
    return scratch / quantization


def _write_model(model: Any, data: TokenizerData, folder: Path, quantization: str) -> None:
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


def _deviations(model: Any, data: TokenizerData, folder: Path) -> NDArray[np.float64]:
    """Return how far each target token's log-probability is off, fed as the manual feeds it.

    The sentences are random tokens. A model translates text that it knows by heart correctly even
    after a wrong conversion, so only unseen text shows one.
    """
    source_tokens, target_tokens = tokens_of(data.source.backend), tokens_of(data.target.backend)
    longest = model.config.max_position_embeddings - len([BOS_ID, EOS_ID])
    lengths = [min(length, longest) for length in _LENGTHS]
    sources = _sentences(len(source_tokens), lengths)
    targets = _sentences(len(target_tokens), lengths[::-1])
    results = ctranslate2.Translator(str(folder), compute_type="float32").score_batch(
        [[source_tokens[id_] for id_ in ids] for ids in sources],
        [[target_tokens[id_] for id_ in ids] for ids in targets],
    )
    before, after = AROUND[data.template]
    original = [
        _log_probabilities(model, [*before, *source, *after], target)
        for source, target in zip(sources, targets, strict=True)
    ]
    return np.abs(np.concatenate(original) - np.concatenate([r.log_probs for r in results]))


def _sentences(size: int, lengths: list[int]) -> list[list[int]]:
    """Draw random sentences. Each ends with the last token, whose row is the easiest to lose."""
    generator, ordinary = random.Random(size), range(len(SPECIAL_TOKENS), size)
    return [[*generator.choices(ordinary, k=length - 1), size - 1] for length in lengths]


@torch.no_grad()
def _log_probabilities(model: Any, source: list[int], target: list[int]) -> list[float]:
    decoder_input, labels = torch.tensor([[BOS_ID, *target]]), torch.tensor([*target, EOS_ID])
    logits = model(torch.tensor([source]), decoder_input_ids=decoder_input).logits[0]
    return (-torch.nn.functional.cross_entropy(logits, labels, reduction="none")).tolist()
