"""The Hugging Face model that is to be converted: opening it, and whether it fits."""

import copy
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, BartForConditionalGeneration, MarianMTModel

from mtvocab.core.backend import tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import ROLES, TokenizerData
from mtvocab.errors import MtvocabError, damaged, quote, warn
from mtvocab.formats.loading import load
from mtvocab.specials import BOS_ID, EOS_ID
from mtvocab.toolkits.model_folders import model_type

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
    """A copy of a model, or the model in a folder: on the CPU, in float32 and without dropout."""
    from_folder = isinstance(model, Path)
    if from_folder:
        model = _load(model, data)
    if not isinstance(model, MarianMTModel | BartForConditionalGeneration):
        raise _unsupported(f"a {type(model).__name__}")
    _require_fit(model, data)
    _name_search_settings(model.generation_config)
    return (model if from_folder else copy.deepcopy(model)).to("cpu", torch.float32).eval()


def _load(folder: Path, data: TokenizerData) -> Any:
    kind = model_type(folder)
    if kind is None:
        raise MtvocabError(
            f"{folder}: holds no model, and an export to CTranslate2 converts one. "
            "Give a checkpoint, or the folder that `trainer.save_model()` wrote."
        )
    if kind not in ("marian", "bart"):
        raise _unsupported(f"the {quote(kind)} model in {folder}")
    if (folder / TOKENIZER).exists():
        own = load(folder)
        if any(tokens_of(own.of(r).backend) != tokens_of(data.of(r).backend) for r in ROLES):
            raise MtvocabError(
                f"{folder}: the model was saved with another vocabulary. Export the tokenizer of "
                "that folder, or carry the model over with `adapt_model`."
            )
    try:
        model, report = AutoModelForSeq2SeqLM.from_pretrained(
            folder, dtype=torch.float32, local_files_only=True, output_loading_info=True
        )
    except Exception as error:  # `transformers`, torch and safetensors share nothing narrower
        raise damaged(folder, f"its model does not load ({quote(str(error), 200)})") from error
    if missing := sorted(report["missing_keys"]):  # which `transformers` fills at random
        raise damaged(folder, f"its weights lack {quote(missing, 200)}")
    return model


def _unsupported(what: str) -> MtvocabError:
    return MtvocabError(
        f"Cannot convert {what}: the export takes a MarianMTModel or a "
        "BartForConditionalGeneration. For others, try CTranslate2's own "
        "ct2-transformers-converter, and check the result with `mtvocab verify`."
    )


def _require_fit(model: Any, data: TokenizerData) -> None:
    layers = {
        "the encoder's embedding": (model.get_encoder().embed_tokens, data.source),
        "the decoder's embedding": (model.get_decoder().embed_tokens, data.target),
        "the output layer": (model.lm_head, data.target),
    }
    problems = [
        f"{name} has {len(layer.weight):,} rows for {size:,} tokens"
        for name, (layer, vocabulary) in layers.items()
        if len(layer.weight) != (size := vocabulary.backend.get_vocab_size())
    ]
    problems += [
        f"{key} is {found}, not {wanted}"
        for key, wanted in {"decoder_start_token_id": BOS_ID, "eos_token_id": EOS_ID}.items()
        if (found := getattr(model.config, key)) not in (wanted, [wanted])
    ]
    if problems:
        raise MtvocabError(
            f"Nothing was exported: the model does not fit the tokenizer: {'; '.join(problems)}. "
            "Export the tokenizer that it was trained with; `check_model` names every mismatch."
        )


def _name_search_settings(generation_config: Any) -> None:
    settings = generation_config.to_diff_dict()
    if lost := [
        f"{key}={settings[key]} (there: {keyword})"
        for key, keyword in _SEARCH_SETTINGS.items()
        if settings.get(key) is not None
    ]:
        warn(f"CTranslate2 saves no search settings. Pass to translate_batch: {', '.join(lost)}.")
