"""Carries a trained model over to another vocabulary: its rows, and the IDs in its configs.

A `RowMap` says where each new row comes from, and `adapt_rows` changes the model accordingly.
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from mtvocab.core.backend import cut_part_of_word, tokens_of
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.models.files import renumbered_settings, require_plain
from mtvocab.models.fit import Needs, has_two_embeddings, require_fit
from mtvocab.specials import BYTE_LIKE, UNK_ID, WORD_START

if TYPE_CHECKING:
    from torch import Tensor


class RowMap:
    """Says, for each new token, which old rows it starts from.

    A token that both vocabularies have keeps its row. A new one gets the row of the old token that
    `start_from` names for it, or else the mean of the rows that `old_pieces` returns.
    """

    def __init__(
        self,
        old_ids: Mapping[str, int],
        new_tokens: Sequence[str],
        old_pieces: Callable[[str], list[int]],
        start_from: Mapping[str, str],
    ) -> None:
        chosen = _starting_rows(start_from, old_ids, new_tokens)
        self._sources = [
            [old_ids[t]] if t in old_ids else chosen.get(t) or old_pieces(t) for t in new_tokens
        ]
        self.new_ids = {old_ids[t]: id_ for id_, t in enumerate(new_tokens) if t in old_ids}

    def __len__(self) -> int:
        return len(self._sources)

    def apply(self, old: "Tensor") -> "Tensor":
        """Return the new rows. A token that never had a row gets the mean of all."""
        old = old.detach()
        sources = [[row for row in rows if row < len(old)] for rows in self._sources]
        new = old[[rows[0] if rows else 0 for rows in sources]]
        for id_, rows in enumerate(sources):
            if len(rows) > 1:
                new[id_] = old[rows].float().mean(0)
        if rowless := [id_ for id_, rows in enumerate(sources) if not rows]:
            new[rowless] = old.mean(0)
        return new


def _starting_rows(
    start_from: Mapping[str, str], old_ids: Mapping[str, int], new_tokens: Collection[str]
) -> dict[str, list[int]]:
    """Return the old row that the user chose for each of some new tokens, or language codes.

    >>> _starting_rows({"uk": "ru"}, {"ru": 0, "__ru__": 1}, ["ru", "__ru__", "__uk__"])
    {'__uk__': [1]}
    """

    def find(name: str, tokens: Collection[str], whose: str) -> str:
        spellings = (f"__{name}__", f">>{name}<<", f"<2{name}>", name)
        if found := next((token for token in spellings if token in tokens), None):
            return found
        raise UsageError(f"start_from names {quote(name)}, which is none of the {whose} tokens.")

    added = set(new_tokens).difference(old_ids)
    return {
        find(new, added, "added"): [old_ids[find(old, old_ids, "old")]]
        for new, old in start_from.items()
    }


def require_adaptable(model: Any, old: Needs) -> None:
    """Refuse a model that cannot be carried over, before anything in it is changed."""
    require_plain(model)
    if getattr(model, "main_input_name", "input_ids") != "input_ids":
        raise MtvocabError(
            f"A {type(model).__name__} does not read text, and only models that do can be adapted."
        )
    remedy = "Pass the tokenizer that the model was trained with."
    require_fit(model, old, remedy, whose="the old tokenizer")


def adapt_to_ours(
    model: Any, old: TokenizerData, new: TokenizerData, start_from: Mapping[str, str] | None = None
) -> Any:
    """Make `model`, which was trained with `old`, fit `new`."""
    require_adaptable(model, Needs.of(old))
    if old.is_pair and new.is_pair and old.framing != new.framing:
        warn("The two tokenizers differ in source_eos, which the model will have to learn.")
    # Tags stand in the source, so that is where `start_from` counts.
    source = _row_map(old.source.backend, new.source.backend, start_from or {})
    joint = not (old.separate_target or new.separate_target)
    target = source if joint else _row_map(old.target.backend, new.target.backend, {})
    if new.separate_target and not has_two_embeddings(model.config.to_dict()):
        _give_each_side_an_embedding(model)
    return adapt_rows(model, source, target)


def adapt_rows(model: Any, source: RowMap, target: RowMap) -> Any:
    """Replace every tensor that has a row for each token, and every ID in the configs."""
    _require_positions_stay(model, source)
    _require_named_tokens_stay(model, target)
    translates = model.config.is_encoder_decoder
    parts = [(model.get_encoder(), source), (model.get_decoder(), target)] if translates else []
    layers = [(model.get_input_embeddings(), source)]
    layers += [(part.get_input_embeddings(), rows) for part, rows in parts]
    layers += [(getattr(model.base_model, "shared", None), source)]
    layers += [(layer, target) for layer in _output_layers(model)]
    _replace_parameters(model, [(layer, rows) for layer, rows in layers if layer is not None])
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias = target.apply(model.final_logits_bias.T).T.contiguous()

    configs = [(model.config, source), *((part.config, rows) for part, rows in parts)]
    configs += [] if translates else [(model.config.get_text_config(), source)]
    for config, rows in {id(config): (config, rows) for config, rows in configs[::-1]}.values():
        config.vocab_size = len(rows)
        _renumber(config, target if config is model.config else rows)
        if hasattr(config, "decoder_vocab_size"):
            config.decoder_vocab_size = len(target)
    if getattr(model, "generation_config", None) is not None:
        _renumber(model.generation_config, target)
    return model


def _require_positions_stay(model: Any, rows: RowMap) -> None:
    """Refuse to move `<pad>` in a model that counts positions from its ID, as fairseq's do."""
    for name, module in model.named_modules():
        pad = getattr(module, "padding_idx", None) if "position" in name else None
        if pad is not None and rows.new_ids.get(pad) != pad:
            raise MtvocabError(
                f"A {type(model).__name__} counts positions from the ID of <pad>, which is {pad} "
                "and would change. Use a tokenizer in which it stays."
            )


def _require_named_tokens_stay(model: Any, rows: RowMap) -> None:
    """Refuse to drop a token that the model's settings need. A ban on one can go with it."""
    for config in filter(None, (model.config, getattr(model, "generation_config", None))):
        for key, value in renumbered_settings(vars(config), rows.new_ids).items():
            if value is None and key.endswith(("_token_id", "force_words_ids")):
                raise MtvocabError(
                    f"The model's {key} is {quote(getattr(config, key))}, a token that the new "
                    "tokenizer lacks. Shrink to a text that has it, or unset that setting."
                )


def _output_layers(model: Any) -> list[Any]:
    """Return the output layer, and the head around it if that has the bias, as BERT's has."""
    output = model.get_output_embeddings()
    heads = (module for module in model.modules() if output in module.children())
    return [output, *(head for head in heads if hasattr(head, "bias"))]


def _replace_parameters(model: Any, layers: Sequence[tuple[Any, RowMap]]) -> None:
    """Replace each parameter wherever it is used, so that what was tied stays tied."""
    from torch import nn

    row_maps = {old: rows for layer, rows in layers for old in layer.parameters(recurse=False)}
    new = {old: nn.Parameter(rows.apply(old), old.requires_grad) for old, rows in row_maps.items()}
    for module in model.modules():
        for name, old in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if old not in new:
                continue
            setattr(module, name, new[old])
            for size in {"num_embeddings", "out_features"} & vars(module).keys():
                setattr(module, size, len(new[old]))
            if getattr(module, "padding_idx", None) is not None:
                module.padding_idx = row_maps[old].new_ids.get(module.padding_idx)


def _renumber(config: Any, rows: RowMap) -> None:
    for key, value in renumbered_settings(vars(config), rows.new_ids).items():
        setattr(config, key, value)


def _give_each_side_an_embedding(model: Any) -> None:
    """Turn a Marian model into what `share_encoder_decoder_embeddings=False` would have built."""
    if model.config.model_type != "marian":
        raise MtvocabError(
            f"A {type(model).__name__} shares one embedding between encoder and decoder, so it "
            "cannot take separate vocabularies. Keep a joint one, or use Marian."
        )
    marian = model.base_model
    model.config.share_encoder_decoder_embeddings = False
    marian.encoder.embed_tokens = copy.deepcopy(marian.encoder.embed_tokens)
    del marian.shared
    for part in (marian, model):
        vars(part).pop("_tied_weights_keys", None)  # the class's own then holds
        part.all_tied_weights_keys = part.get_expanded_tied_weights_keys(all_submodels=True)


def _row_map(old: Tokenizer, new: Tokenizer, start_from: Mapping[str, str]) -> RowMap:
    return RowMap(old.get_vocab(), tokens_of(new), lambda t: _old_pieces(t, old, new), start_from)


def _old_pieces(token: str, old: Tokenizer, new: Tokenizer) -> list[int]:
    """Cut what `token` spells with the old model, whichever word marker each of the two has."""
    if BYTE_LIKE.fullmatch(token):
        return [UNK_ID]
    old_suffix, new_suffix = (getattr(b.model, "end_of_word_suffix", None) for b in (old, new))
    text = token.removesuffix(new_suffix or "")
    if old.token_to_id(WORD_START) is None or old_suffix:
        text = text.removeprefix(WORD_START)
    normalized = old.normalizer.normalize_str(text) if old.normalizer else text
    ends_word = bool(new_suffix) and token.endswith(new_suffix or "")
    pieces = cut_part_of_word(old.model, normalized, ends_word=ends_word)
    return [piece.id for piece in pieces] or [UNK_ID]
