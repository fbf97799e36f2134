"""Carries a trained model over to another vocabulary: its rows, and the IDs in its configs.

A `RowMap` says where each new row comes from, and `adapt_rows` changes the model accordingly. It
has no list of the layers that hundreds of architectures have. It builds the model's class without
weights, once for the old vocabulary and once for the new, and carries over whatever differs. Then
the old and the new model must agree on a probe, or the model is put back as it was.
"""

import contextlib
import copy
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from mtvocab.core.backend import cut_part_of_word, tokens_of
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.models.files import require_plain, require_text_model
from mtvocab.models.fit import Needs, has_two_embeddings, require_fit
from mtvocab.models.running import Probe
from mtvocab.models.token_ids import TABLES, renumbered_settings, token_ids
from mtvocab.specials import BYTE_LIKE, UNK_ID, WORD_START

if TYPE_CHECKING:
    from torch import Tensor

_TRIAL_ROWS = (128, 256)  # added to source and target, to see which tensors follow which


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
        self._tokens = new_tokens

    def __len__(self) -> int:
        return len(self._sources)

    def apply(self, old: "Tensor") -> "Tensor":
        """Return the new rows. A token that never had a row gets the mean of all."""
        old = old.detach()
        sources = [[row for row in rows if row < len(old)] for rows in self._sources]
        new = old[[rows[0] if rows else 0 for rows in sources]]
        if not old.is_floating_point():  # such as a table of experts, of which there is no mean
            return new
        for id_, rows in enumerate(sources):
            if len(rows) > 1:
                new[id_] = old[rows].float().mean(0)
        if rowless := [id_ for id_, rows in enumerate(sources) if not rows]:
            new[rowless] = old.mean(0)
        return new

    def with_new_codes(self, table: Mapping[str, int]) -> dict[str, int]:
        """Add to a table such as `{"deu": 7}` each new token that is spelled like `__deu__`."""
        name, id_ = next(iter(table.items()), ("?", 0))
        before, found, after = self._tokens[id_].partition(name)
        added = set(range(len(self))) - set(self.new_ids.values()) if found and before else ()
        codes = {
            token.removeprefix(before).removesuffix(after): id_
            for id_ in sorted(added)
            if (token := self._tokens[id_]).startswith(before) and token.endswith(after)
        }
        return {**table, **codes}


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
    require_text_model(model)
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
    with _put_back_on_error(model):
        if new.separate_target and not has_two_embeddings(model.config.to_dict()):
            _give_each_side_an_embedding(model)
        return adapt_rows(model, source, target)


def adapt_rows(model: Any, source: RowMap, target: RowMap) -> Any:
    """Replace every tensor that has a row for each token, and every size and ID, or refuse."""
    _require_positions_stay(model, source)
    rows, sizes = _rows_of(model), (len(source), len(target))
    named = {id_ for _, id_ in token_ids(model.config.to_dict())}
    probe = Probe(model, source.new_ids, target.new_ids, rows, avoid=named)
    trial_sizes = (rows[0] + _TRIAL_ROWS[0], rows[1] + _TRIAL_ROWS[source is not target])
    as_it_is = _skeleton(model, copy.deepcopy(model.config))
    trial = _skeleton(model, changed_settings(model.config, rows, trial_sizes))
    wanted = _skeleton(model, changed_settings(model.config, rows, sizes, source, target))
    generation = getattr(model, "generation_config", None)  # which no skeleton has in full
    generation = generation and changed_settings(generation, rows, sizes, source, target)
    with _put_back_on_error(model):
        _carry_tensors(model, as_it_is, trial, wanted, source, target)
        ours = dict(model.named_modules(remove_duplicate=False))
        for name, module in as_it_is.named_modules(remove_duplicate=False):
            if name in ours:
                _carry_attributes(ours[name], module, wanted.get_submodule(name))
        if generation:
            vars(model.generation_config).update(vars(generation))
        probe.require_same(model, sizes)
    return model


def _rows_of(model: Any) -> tuple[int, int]:
    """Return for how many source tokens, and for how many target tokens, a model has rows."""
    translates = model.config.is_encoder_decoder
    try:
        parts = (model.get_encoder(), model.get_decoder()) if translates else (model, model)
        source, target = (len(part.get_input_embeddings().weight) for part in parts)
    except (AttributeError, NotImplementedError, TypeError):
        source = target = getattr(model.config.get_text_config(), "vocab_size", 0)
    if not source:
        raise _cannot_carry(model, "it does not say where its embeddings are")
    return source, target


def _cannot_carry(model: Any, reason: str) -> MtvocabError:
    return MtvocabError(
        f"A {type(model).__name__} cannot be carried over to another vocabulary: {reason}. It is "
        "as it was. Keep its tokenizer, or add tokens with `resize_token_embeddings`."
    )


# The settings


def _is_config(value: Any) -> bool:
    """Say whether a value is a config or a generation config of `transformers`."""
    return hasattr(value, "to_diff_dict") and not isinstance(value, type)


def changed_settings(
    settings: Any,
    rows: tuple[int, int],
    sizes: tuple[int, int],
    source: RowMap | None = None,
    target: RowMap | None = None,
    name: str = "",
) -> Any:
    """Return a copy of a config, or of its JSON, with `sizes` where it has `rows`, and new IDs.

    Both are for source and target. Without the two maps, the IDs stay. `name` is that of a part.
    """
    new = copy.deepcopy(settings)
    values = new if isinstance(new, dict) else vars(new)
    if name and values.get("vocab_size") not in (*rows, None):  # a vocabulary of sound or images
        return new
    for key, value in values.items():
        side = int(name == "decoder" or key in ("decoder_vocab_size", "tgt_vocab_size"))
        # Marian leaves its decoder's size as it was when `resize_token_embeddings` changes both.
        is_size = "vocab_size" in str(key) and (value == rows[side] or key == "decoder_vocab_size")
        if is_size and value:
            values[key] = sizes[side]
        elif str(key).startswith("vocab_size_") and value:  # as Gemma 3n has, for its first IDs
            raise MtvocabError(
                f"The model's {key} is {value:,}, so one of its tables has other rows than the "
                "rest, and an edit would shift them. It is as it was. Keep its tokenizer."
            )
        elif isinstance(value, dict) or _is_config(value):
            values[key] = changed_settings(value, rows, sizes, source, target, str(key))
    if row_map := source if name == "encoder" else target:
        for key, value in renumbered_settings(values, row_map.new_ids).items():
            if value is None and key.endswith(("_token_id", "_token_index", "force_words_ids")):
                raise MtvocabError(
                    f"The model's {key} is {quote(values[key])}, a token that the new tokenizer "
                    "lacks. Shrink to a text that has it, or unset that setting."
                )
            values[key] = row_map.with_new_codes(value) if key in TABLES else value
    return new


# The model


def _skeleton(model: Any, config: Any) -> Any:
    """Build the class of `model` from `config`, with the shapes of its tensors but no values."""
    import torch

    try:
        with torch.device("meta"), torch.random.fork_rng(devices=[]):
            return type(model)(config)
    except Exception as error:  # each class checks its config in its own way
        reason = f"its class cannot be built from its config alone ({quote(str(error), 200)})"
        raise _cannot_carry(model, reason) from error


def _tensors(model: Any) -> dict[str, "Tensor"]:
    """Return the parameters and buffers by name. One that is tied has several."""
    every = (model.named_parameters, model.named_buffers)
    return dict(itertools.chain(*(named(remove_duplicate=False) for named in every)))


def _carry_tensors(
    model: Any, as_it_is: Any, trial: Any, wanted: Any, source: RowMap, target: RowMap
) -> None:
    """Give new rows to each tensor that is larger in `trial`. What was tied stays tied."""
    from torch import nn

    tensors, replaced = _tensors(model), {}
    before, grown, after = (_tensors(each) for each in (as_it_is, trial, wanted))
    for name in sorted(before.keys() & tensors.keys()):
        growth = [new - old for old, new in zip(before[name].shape, grown[name].shape, strict=True)]
        if not any(growth):
            continue
        if (old := tensors[name]) not in replaced:
            axis = growth.index(max(growth))
            row_map = source if growth[axis] == _TRIAL_ROWS[0] else target
            new = row_map.apply(old.movedim(axis, 0)).movedim(0, axis).contiguous()
            is_parameter = isinstance(old, nn.Parameter)
            replaced[old] = nn.Parameter(new, old.requires_grad) if is_parameter else new
        if replaced[old].shape != after[name].shape:
            raise _cannot_carry(model, f"{name} grows with it, but has no row for each token")
    for name, old in tensors.items():
        if old in replaced:
            path, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(path), attribute, replaced[old])


def _carry_attributes(ours: Any, before: Any, after: Any) -> None:
    """Give a module or a config each plain value that differs between two skeletons."""
    for key, old in vars(before).items():
        new, own = vars(after).get(key), vars(ours).get(key)
        if _is_config(old) and _is_config(own):
            _carry_attributes(own, old, new)
        elif _is_plain(old) and _is_plain(new) and old != new and key in vars(ours):
            vars(ours)[key] = new


def _is_plain(value: Any) -> bool:
    """Say whether a value is made of numbers and strings alone, as a size or an ID is."""
    if isinstance(value, dict | list | tuple | set):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str)


@contextlib.contextmanager
def _put_back_on_error(model: Any) -> Iterator[None]:
    """Undo what the block does to a model's modules and configs, if it fails."""
    objects = {id(module): module for module in model.modules()}
    waiting = list(objects.values())
    while waiting:
        for value in vars(waiting.pop()).values():
            if _is_config(value) and id(value) not in objects:
                objects[id(value)] = value
                waiting.append(value)
    saved = [
        (each, {k: v.copy() if isinstance(v, dict) else v for k, v in vars(each).items()})
        for each in objects.values()
    ]
    try:
        yield
    except BaseException:
        for each, state in saved:
            vars(each).clear()
            vars(each).update(state)
        raise


def sharing_weights(model: Any) -> Any:
    """Return a copy that takes no memory, and can be adapted without changing `model`."""
    tensors = [*_tensors(model).values(), *getattr(model, "unused_tensors", {}).values()]
    return copy.deepcopy(model, {id(tensor): tensor for tensor in tensors})


def _require_positions_stay(model: Any, rows: RowMap) -> None:
    """Refuse to move `<pad>` in a model that counts positions from its ID, as fairseq's do."""
    for name, module in model.named_modules():
        pad = getattr(module, "padding_idx", None) if "position" in name else None
        if pad is not None and rows.new_ids.get(pad) != pad:
            raise MtvocabError(
                f"A {type(model).__name__} counts positions from the ID of <pad>, which is {pad} "
                "and would change. Use a tokenizer in which it stays."
            )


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


# The rows of our own tokenizers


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
