"""Opens the Hugging Face model that is to be converted, and checks that it fits."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import BartForConditionalGeneration, MarianMTModel

from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import ROLES, TokenizerData
from mtvocab.errors import MtvocabError, warn
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, kind_of
from mtvocab.models.adapting import adapt_to_ours
from mtvocab.models.files import load_model, require_plain
from mtvocab.models.fit import Needs, require_fit
from mtvocab.toolkits.verify.findings import other_framing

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
