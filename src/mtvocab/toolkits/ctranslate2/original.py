"""The Hugging Face model that is to be converted: opening it, and whether it fits."""

import copy
from pathlib import Path
from typing import Any

import torch
from transformers import BartForConditionalGeneration, MarianMTModel

from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import ROLES, TokenizerData
from mtvocab.errors import MtvocabError, warn
from mtvocab.formats.loading import load
from mtvocab.models.adapting import adapt_to_ours
from mtvocab.models.files import load_model, require_plain
from mtvocab.models.fit import Needs, require_fit

# Settings of `generate` that a converted model does not keep, and their keywords in CTranslate2.
_SEARCH_SETTINGS = {
    "num_beams": "beam_size",
    "length_penalty": "length_penalty",
    "repetition_penalty": "repetition_penalty",
    "no_repeat_ngram_size": "no_repeat_ngram_size",
    "min_length": "min_decoding_length",
    "forced_bos_token_id": "target_prefix",
    "bad_words_ids": "suppress_sequences",
    "suppress_tokens": "suppress_sequences",
    "do_sample": "sampling_topk",
}


def prepared(model: Any, data: TokenizerData) -> Any:
    """Return a copy of a model, or the model in a folder, as the conversion needs it.

    That is on the CPU, in float32, without dropout and without spare rows.
    """
    from_folder = isinstance(model, Path)
    if from_folder:
        _require_own_tokenizer(model, data)
        model = load_model(model)
    require_plain(model)
    if not isinstance(model, MarianMTModel | BartForConditionalGeneration):
        raise _unsupported(f"a {type(model).__name__}")
    remedy = "Nothing was exported. Export the tokenizer that the model was trained with."
    require_fit(model, Needs.of(data), remedy)
    _name_search_settings(model.generation_config)
    model = (model if from_folder else copy.deepcopy(model)).to("cpu", torch.float32).eval()
    return adapt_to_ours(model, data, data)  # which drops the spare rows


def _require_own_tokenizer(folder: Path, data: TokenizerData) -> None:
    if (folder / TOKENIZER).exists():
        own = load(folder)
        if any(tokens_of(own.of(r).backend) != tokens_of(data.of(r).backend) for r in ROLES):
            raise MtvocabError(
                f"{folder}: the model was saved with another vocabulary. Export the tokenizer of "
                "that folder, or carry the model over with `adapt_model`."
            )


def _unsupported(what: str) -> MtvocabError:
    return MtvocabError(
        f"Cannot convert {what}: the export takes a MarianMTModel or a "
        "BartForConditionalGeneration. For others, try CTranslate2's own "
        "ct2-transformers-converter, and check the result with `mtvocab verify`."
    )


def _name_search_settings(generation_config: Any) -> None:
    settings = generation_config.to_diff_dict()
    if lost := [
        f"{key}={settings[key]} (there: {keyword})"
        for key, keyword in _SEARCH_SETTINGS.items()
        if settings.get(key) is not None
    ]:
        warn(f"CTranslate2 saves no search settings. Pass to translate_batch: {', '.join(lost)}.")
