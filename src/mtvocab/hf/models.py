"""The settings of a Marian or Bart model that must agree with the tokenizer."""

from typing import Any

from mtvocab.errors import MtvocabError
from mtvocab.specials import BOS_ID, EOS_ID, PAD_ID

_TOKEN_IDS = {
    "pad_token_id": PAD_ID,
    "bos_token_id": BOS_ID,
    "eos_token_id": EOS_ID,
    "decoder_start_token_id": BOS_ID,
    "forced_eos_token_id": EOS_ID,
}
_OPTIONAL = ("bos_token_id", "forced_eos_token_id")


def model_config(source_size: int, target_size: int | None) -> dict[str, Any]:
    """`target_size` is `None` for a joint vocabulary."""
    config = {"vocab_size": source_size, "decoder_vocab_size": target_size or source_size}
    separate = {"share_encoder_decoder_embeddings": False} if target_size else {}
    return config | _TOKEN_IDS | separate


def check_model(model: Any, source_size: int, target_size: int | None) -> None:
    if not hasattr(model, "get_decoder") or not model.config.is_encoder_decoder:
        raise MtvocabError(f"Expected an encoder-decoder model, not a {type(model).__name__}.")
    problems = []
    for owner in ("config", "generation_config"):
        settings = getattr(model, owner, None)
        for key, wanted in _TOKEN_IDS.items() if settings else ():
            found = getattr(settings, key, None)
            if found not in (wanted, [wanted]) and not (found is None and key in _OPTIONAL):
                problems.append(f"{owner}.{key} is {found}, but should be {wanted}")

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
            problems.append(f"{name} has {len(layer.weight)} rows, but there are {size} tokens")
        # An embedding never learns the row that it was built to pad with.
        if getattr(layer, "padding_idx", None) not in (None, PAD_ID):
            problems.append(f"{name} pads with row {layer.padding_idx}, but should with {PAD_ID}")
    if target_size and encoder.weight is decoder.weight:
        problems.append(
            "encoder and decoder share one embedding, but the vocabularies are separate "
            "(Bart always shares it; use Marian)"
        )
    if problems:
        raise MtvocabError(
            "\n- ".join(["The model does not fit this tokenizer:", *problems])
            + "\nBuild its config with **pair.model_config()."
        )
