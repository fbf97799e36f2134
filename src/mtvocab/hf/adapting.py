"""Carry a trained model over from one tokenizer to another."""

import copy
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, warn
from mtvocab.hf.models import check_model
from mtvocab.specials import BYTE_LIKE, ESCAPE, UNK_ID, WORD_START

if TYPE_CHECKING:
    from torch import Tensor

_SINGLE_IDS = ("forced_bos_token_id",)
_ID_LISTS = ("suppress_tokens", "begin_suppress_tokens")


def require_fit(model: Any, old: TokenizerData) -> None:
    sizes = [each.backend.get_vocab_size() for each in old.vocabularies().values()]
    try:
        check_model(model, sizes[0], sizes[1] if old.separate_target else None)
    except MtvocabError as error:
        problems = str(error).replace("this tokenizer", "the old tokenizer").rpartition("\n")[0]
        raise MtvocabError(
            f"{problems or error}\nPass the tokenizer that the model was trained with."
        ) from None


def adapt_model(model: Any, old: TokenizerData, new: TokenizerData) -> Any:
    require_fit(model, old)
    if (old.template == "eos") != (new.template == "eos"):
        warn("The two tokenizers differ in source_eos, which the model will have to learn.")
    if new.separate_target and _embedding(model, "encoder") is _embedding(model, "decoder"):
        _untie_encoder(model)

    source = _RowMap(old.source.backend, new.source.backend)
    joint = not (old.separate_target or new.separate_target)
    target = source if joint else _RowMap(old.target.backend, new.target.backend)
    shared, output = getattr(model.base_model, "shared", None), model.get_output_embeddings()
    by_tensor = [
        (getattr(shared, "weight", None), source),
        (_embedding(model, "encoder"), source),
        (_embedding(model, "decoder"), target),
        (getattr(output, "weight", None), target),
        (getattr(output, "bias", None), target),
    ]
    _replace_parameters(model, {t: rows.apply(t) for t, rows in by_tensor if t is not None})
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias = target.apply(model.final_logits_bias.T).T.contiguous()

    model.config.vocab_size = source.size
    if hasattr(model.config, "decoder_vocab_size"):
        model.config.decoder_vocab_size = target.size
    for part, rows in ((model.get_encoder(), source), (model.get_decoder(), target)):
        if part.config is not model.config:
            part.config.vocab_size = rows.size
    for settings in (model.config, model.generation_config):
        _renumber_settings(settings, target.new_ids)
    return model


def _embedding(model: Any, part: str) -> "Tensor":
    return getattr(model, f"get_{part}")().get_input_embeddings().weight


class _RowMap:
    """For each new token, the old rows whose mean it gets."""

    def __init__(self, old: Tokenizer, new: Tokenizer) -> None:
        old_ids, tokens = old.get_vocab(), tokens_of(new)
        self.size = len(tokens)
        self.new_ids = {old_ids[token]: id_ for id_, token in enumerate(tokens) if token in old_ids}
        self._kept = [old_ids.get(token, UNK_ID) for token in tokens]
        self._pieces = {
            id_: _old_pieces(token, old, new)
            for id_, token in enumerate(tokens)
            if token not in old_ids
        }

    def apply(self, matrix: "Tensor") -> "Tensor":
        rows = matrix.detach()[self._kept]
        for id_, pieces in self._pieces.items():
            rows[id_] = matrix.detach()[pieces].float().mean(0)
        return rows


def _old_pieces(token: str, old: Tokenizer, new: Tokenizer) -> list[int]:
    """How the old model cuts what `token` spells, whichever word marker each of them has."""
    if BYTE_LIKE.fullmatch(token):
        return [UNK_ID]
    old_suffix, new_suffix = (getattr(b.model, "end_of_word_suffix", None) for b in (old, new))
    text = token.removesuffix(new_suffix or "")
    if old.token_to_id(WORD_START) is None or old_suffix:
        text = text.removeprefix(WORD_START)
    normalized = old.normalizer.normalize_str(text) if old.normalizer else text
    if old_suffix and not (new_suffix and token.endswith(new_suffix)):
        # The model ends every piece with its suffix, so one that goes on gets a dummy ending.
        pieces = old.model.tokenize(normalized + ESCAPE)[:-1]
    else:
        pieces = old.model.tokenize(normalized)
    return [piece.id for piece in pieces] or [UNK_ID]


def _replace_parameters(model: Any, new_values: dict["Tensor", "Tensor"]) -> None:
    """Wherever a parameter is used, so that what was tied stays tied."""
    from torch import nn

    new = {old: nn.Parameter(values, old.requires_grad) for old, values in new_values.items()}
    for module in model.modules():
        for name, old in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if old in new:
                setattr(module, name, new[old])
                for size in {"num_embeddings", "out_features"} & vars(module).keys():
                    setattr(module, size, len(new[old]))


def _untie_encoder(model: Any) -> None:
    """Become the same model, with an embedding of its own on each side."""
    if model.config.model_type != "marian":
        raise MtvocabError(
            f"A {type(model).__name__} shares one embedding between encoder and decoder, so it "
            "cannot take separate vocabularies. Keep a joint one, or use Marian."
        )
    config = copy.deepcopy(model.config)
    config.share_encoder_decoder_embeddings = False
    untied = type(model)(config).to(model.device, model.dtype).train(model.training)
    state = model.state_dict()
    untied.load_state_dict({name: state[name] for name in untied.state_dict()})
    untied.generation_config = model.generation_config
    model.__dict__ = untied.__dict__


def _renumber_settings(settings: Any, new_ids: dict[int, int]) -> None:
    """A rule about a token that is gone goes with it."""

    def renumbered(ids: Any) -> list[int]:
        return [new_ids[id_] for id_ in ids] if all(id_ in new_ids for id_ in ids) else []

    for key in _SINGLE_IDS:
        if (id_ := getattr(settings, key, None)) is not None:
            setattr(settings, key, new_ids.get(id_))
    for key in _ID_LISTS:
        if ids := getattr(settings, key, None):
            setattr(settings, key, [new_ids[id_] for id_ in ids if id_ in new_ids] or None)
    if words := getattr(settings, "bad_words_ids", None):
        settings.bad_words_ids = list(filter(None, map(renumbered, words))) or None
    if biases := getattr(settings, "sequence_bias", None):
        pairs = biases.items() if isinstance(biases, dict) else biases
        settings.sequence_bias = [[new, b] for ids, b in pairs if (new := renumbered(ids))] or None
