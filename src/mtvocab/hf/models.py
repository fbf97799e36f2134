"""The model that goes with a tokenizer: the settings that must agree, and its files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtvocab.errors import MtvocabError
from mtvocab.specials import BOS_ID, EOS_ID, MODEL_TOKEN_IDS, PAD_ID, SPECIAL_TOKENS, UNK_ID

_OPTIONAL = ("bos_token_id", "forced_eos_token_id")


def model_config(source_size: int, target_size: int | None) -> dict[str, Any]:
    """`target_size` is `None` for a joint vocabulary."""
    config = {"vocab_size": source_size, "decoder_vocab_size": target_size or source_size}
    separate = {"share_encoder_decoder_embeddings": False} if target_size else {}
    return config | MODEL_TOKEN_IDS | separate


def check_model(model: Any, source_size: int, target_size: int | None) -> None:
    if not hasattr(model, "get_decoder") or not model.config.is_encoder_decoder:
        raise MtvocabError(f"Expected an encoder-decoder model, not a {type(model).__name__}.")
    unfit = list(_architecture_problems(model))
    problems = [*unfit, *_config_problems(model, target_size or source_size)]
    if not unfit:
        problems += _layer_problems(model, source_size, target_size)
    if problems:
        remedy = "Use Marian or Bart, and build" if unfit else "Build"
        raise MtvocabError(
            "\n- ".join(["The model does not fit this tokenizer:", *problems])
            + f"\n{remedy} its config with **pair.model_config()."
        )


def _architecture_problems(model: Any) -> Iterator[str]:
    import torch

    name = type(model).__name__
    parts = model.get_encoder(), model.get_decoder()
    if not all(hasattr(part, "get_input_embeddings") for part in parts):
        yield f"{name} hides the embeddings of its encoder and decoder, so they cannot be checked"
    shift = getattr(model, "prepare_decoder_input_ids_from_labels", None)
    ids = [getattr(model.config, key, None) for key in ("pad_token_id", "decoder_start_token_id")]
    if (
        shift
        and ids == [PAD_ID, BOS_ID]
        and shift(torch.tensor([[UNK_ID, EOS_ID]]))[0, 0] != BOS_ID
    ):
        yield f"{name} starts its decoder from <eos> in training, but from <bos> in generation"


def _config_problems(model: Any, target_size: int) -> Iterator[str]:
    for owner in ("config", "generation_config"):
        if (settings := getattr(model, owner, None)) is None:
            continue
        for key, wanted in MODEL_TOKEN_IDS.items():
            found = getattr(settings, key, None)
            if found not in (wanted, [wanted]) and not (found is None and key in _OPTIONAL):
                yield f"{owner}.{key} is {found}, but should be {wanted}"
        forced = getattr(settings, "forced_bos_token_id", None)
        if forced is not None and not len(SPECIAL_TOKENS) <= forced < target_size:
            yield f"{owner}.forced_bos_token_id is {forced}, which no label starts with: unset it"


def _layer_problems(model: Any, source_size: int, target_size: int | None) -> Iterator[str]:
    encoder, decoder = (
        m.get_input_embeddings() for m in (model.get_encoder(), model.get_decoder())
    )
    layers = {
        "the encoder's embedding": (encoder, source_size),
        "the decoder's embedding": (decoder, target_size or source_size),
        "the output layer": (model.get_output_embeddings(), target_size or source_size),
    }
    for name, (layer, size) in layers.items():
        if layer is not None and len(layer.weight) != size:
            yield f"{name} has {len(layer.weight)} rows, but there are {size} tokens"
        # An embedding never learns the row that it was built to pad with.
        if getattr(layer, "padding_idx", None) not in (None, PAD_ID):
            yield f"{name} pads with row {layer.padding_idx}, but should with {PAD_ID}"
    if target_size and encoder.weight is decoder.weight:
        yield (
            "encoder and decoder share one embedding, but the vocabularies are separate "
            "(Bart always shares it; use Marian)"
        )


def has_model(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob("pytorch_model*.bin"))


def load_model(folder: Path) -> Any:
    if not has_model(folder):
        raise MtvocabError(f"{folder}: holds no model. Give a folder that save_pretrained wrote.")
    from transformers import AutoModelForSeq2SeqLM

    try:
        return AutoModelForSeq2SeqLM.from_pretrained(folder)
    except Exception as error:  # safetensors, torch and transformers share no base class
        raise MtvocabError(
            f"{folder}: its model cannot be loaded ({str(error).strip()}). It takes the `torch` "
            "extra, and a complete encoder-decoder model with its config.json."
        ) from error


def model_files(model: Any) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch)
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
