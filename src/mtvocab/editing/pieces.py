"""Reads and writes SentencePiece models, for an edit: a lone one, OPUS-MT's two, or M2M100's.

SentencePiece cuts all text that is counted or measured. To choose the pieces, a `tokenizers`
backend with the same pieces stands in for each model.

A lone model numbers its own pieces. OPUS-MT and M2M100 take the IDs from a `vocab.json`, which need
not agree with the models: a piece that it does not list becomes `<unk>`, and OPUS-MT's one list
serves the models of both sides.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from mtvocab._support.arrays import Counts, lists
from mtvocab._support.files import read_bytes
from mtvocab.core import subwords
from mtvocab.core.backend import any_of
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.editing import stock
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats.sentencepiece.reading import SentencePieceModel, normalizer
from mtvocab.formats.sentencepiece.writing import Piece, read_note
from mtvocab.formats.token_lists import every_split
from mtvocab.opening import Encoder, Opened, open_tokenizer
from mtvocab.settings import AUTO_TAGS, Settings, tags_for
from mtvocab.specials import WORD_START
from mtvocab.training.growing import Extension, Grown, NewText, Plan
from mtvocab.training.shrinking import Dropped, Inventory

_VOCAB = "vocab.json"

_Model = Any  # a `ModelProto`, which is the parsed file of a SentencePiece model


def check(old: Opened, side: Role | None) -> None:
    """Refuse separate lists of IDs, and a model that the stand-in cannot follow."""
    if getattr(old.native, "separate_vocabs", False):
        raise MtvocabError(
            "This MarianTokenizer has separate_vocabs, and only one with a single vocab.json "
            "can be edited. `mtvocab import` converts it to a pair whose sides can be."
        )
    if side not in (None, *ROLES):
        raise UsageError("Say which model to edit: side is 'src' or 'tgt', or None for both.")
    for name, processor in _processors(old).items():
        model = SentencePieceModel(processor.serialized_model_proto(), Path(name)).proto
        spec = model.trainer_spec
        if read_note(model, Path(name)):
            raise MtvocabError(
                f"{name}: is an export of mtvocab's. Edit the tokenizer that it was made from, "
                "and export that again."
            )
        if spec.treat_whitespace_as_suffix or spec.model_type not in (spec.BPE, spec.UNIGRAM):
            raise MtvocabError(
                f"{name}: is a word or character model, or marks the ends of words. Only unigram "
                "and BPE models that mark the starts can be edited. Train a new vocabulary."
            )


def plan(old: Opened, side: Role | None, text: NewText, wanted: Extension) -> Plan:
    """Add the new tags and symbols, and list the pieces that the text needs an ID for."""
    add, listed = wanted.add, []
    if stock.is_stock(old):
        settings, unlisted = stock.settings_for(old, text, wanted), _unlisted_in(text, old, side)
        if add and add <= len(unlisted):
            raise MtvocabError(
                f"add {add} is too small: the text needs {len(unlisted):,} pieces that "
                f"{_VOCAB} lacks. Add more than that."
            )
        add = add and add - len(unlisted)
        listed = [*_listed(old), *settings.language_tags, *settings.symbols, *unlisted]
    else:
        tags = wanted.language_tags
        settings = wanted.settings(tags_for(text.languages) if tags == AUTO_TAGS else tags)
    backends = [_stand_in(model) for model in _with_symbols(old, side, settings).values()]
    return Plan(text, settings, backends, add, listed)


def extended(old: Opened, side: Role | None, plan: Plan, grown: Sequence[Grown]) -> Opened:
    """Return the tokenizer with the new pieces, in its models and in its `vocab.json`."""
    edited = _with_symbols(old, side, plan.settings)
    for model, each in zip(edited.values(), grown, strict=True):
        _append(model, each.added, each.backend)
    listed = list(dict.fromkeys([*plan.listed, *(piece for each in grown for piece in each.added)]))
    if stock.is_marian(old):
        # The tokens that were added after the list keep their IDs by entering it.
        listed = [*old.source.tokens, *listed[len(_listed(old)) :]]
        if (pad := old.native.pad_token) == old.source.tokens[-1]:
            listed = [*(token for token in listed if token != pad), pad]
    codes = plan.settings.language_tags if stock.is_m2m100(old) else ()
    new = _rewritten(old, edited, listed, codes)
    if stock.is_stock(old):
        stock.require_symbols(new, plan.settings.symbols)
    if stock.is_m2m100(old):
        _register_codes(new)
    return new


def inventory(old: Opened, side: Role | None) -> Inventory:
    """Describe the vocabulary. What is no learned piece of an edited model must stay."""
    tokens, edited = old.source.tokens, _models(old, side)
    needed = {
        piece.piece
        for name, model in _models(old).items()
        for piece in model.pieces
        if piece.type != Piece.NORMAL or name not in edited
    }
    backends = [_stand_in(model) for model in edited.values()]
    if not stock.is_stock(old):
        return Inventory(tokens, backends, needed, old.source.encode)

    encoders = _encoders(old, side)
    every = list(dict.fromkeys([*tokens, *(piece for each in encoders for piece in each.tokens)]))
    numbers = {piece: number for number, piece in enumerate(every)}
    numberings = [np.array([numbers[piece] for piece in each.tokens]) for each in encoders]
    # The class takes these out before SentencePiece sees a line.
    taken_out = any_of([*old.native.get_added_vocab(), *stock.codes_of(old)])

    def encode(lines: pa.Array) -> pa.ListArray:
        """Return, as one row, what all the edited models cut from the lines."""
        lines = pc.split_pattern_regex(lines, taken_out).flatten()
        both = zip(encoders, numberings, strict=True)
        ids = np.concatenate([new_ids[_ids_in(lines, encoder)] for encoder, new_ids in both])
        return lists(ids, np.array([len(ids)]))

    needed |= stock.needed_tokens(old)
    return Inventory(tokens, backends, needed, encode, unlisted=every[len(tokens) :])


def shrunk(
    old: Opened, side: Role | None, dropped: Dropped, counts: Mapping[str, Counts]
) -> Opened:
    """Return the tokenizer without the dropped pieces, in its models or in its `vocab.json`."""
    edited = {name: _without(model, dropped.tokens) for name, model in _models(old, side).items()}
    return _rewritten(old, edited, [token for token in _listed(old) if token not in dropped.tokens])


def cutter(old: Opened, new: Opened, side: Role | None) -> Callable[[str], list[int]]:
    """Return a function that cuts a token which only `new` has into IDs of `old`."""
    before, default = _models(old), next(iter(_processors(old, side)))
    pieces = {name: {p.piece for p in model.pieces} for name, model in _models(new).items()}
    model_of = functools.cache(lambda name: _stand_in(before[name]).model)

    def cut(token: str) -> list[int]:
        model = model_of(next((name for name in pieces if token in pieces[name]), default))
        unknown = old.native.unk_token_id
        return [old.source.ids.get(piece.value, unknown) for piece in model.tokenize(token)]

    return cut


# The tokenizer around the models


def _processors(opened: Opened, side: Role | None = None) -> dict[str, Any]:
    """Return the SentencePiece processors by the names of their files: those of `side`, or all."""
    native = opened.native
    if stock.is_marian(opened):
        both = {"src": ("source.spm", native.spm_source), "tgt": ("target.spm", native.spm_target)}
        return dict(both[role] for role in ROLES if side in (None, role))
    if stock.is_m2m100(opened):
        return {native.vocab_files_names["spm_file"]: native.sp_model}
    return {opened.name: native}


def _encoders(opened: Opened, side: Role | None) -> list[Encoder]:
    """Return an encoder for each model alone, under the model's own IDs."""
    return [open_tokenizer(processor).source for processor in _processors(opened, side).values()]


def _ids_in(lines: pa.Array, encoder: Encoder) -> Counts:
    return encoder.encode(lines).flatten().to_numpy()


def _listed(opened: Opened) -> list[str]:
    """Return the tokens of the `vocab.json`, in ID order. A lone model has none."""
    ids = opened.native.encoder if stock.is_stock(opened) else {}
    return sorted(ids, key=ids.__getitem__)


def _unlisted_in(text: NewText, old: Opened, side: Role | None) -> list[str]:
    """Return the pieces that the edited models cut from `text`, and that have no ID."""
    used = []
    for encoder in _encoders(old, side):
        parts = (part for counts in text.languages.values() for part in counts.words)
        ids = {id_ for part in parts for id_ in np.unique(_ids_in(part.words, encoder)).tolist()}
        used += [encoder.tokens[id_] for id_ in sorted(ids)]
    return [piece for piece in dict.fromkeys(used) if piece not in old.source.ids]


def _rewritten(
    old: Opened, edited: Mapping[str, _Model], listed: Sequence[str], new_codes: Sequence[str] = ()
) -> Opened:
    """Return the tokenizer that has the `edited` models, and `listed` in its `vocab.json`."""
    for model in edited.values():
        model.trainer_spec.vocab_size = len(model.pieces)
    files = {
        name: processor.serialized_model_proto() for name, processor in _processors(old).items()
    }
    files |= {name: model.SerializeToString() for name, model in edited.items()}
    if not stock.is_stock(old):
        return open_tokenizer(SentencePieceProcessor(model_proto=files[old.name]))
    folder = stock.saved_copy(old)
    stock.write_json(folder / _VOCAB, {token: id_ for id_, token in enumerate(listed)})
    for name, content in files.items():
        (folder / name).write_bytes(content)
    tokens = dict.fromkeys([*listed, *old.source.tokens[len(old.native.encoder) :]])
    return stock.load_changed(old, folder, list(tokens), new_codes)


def _register_codes(new: Opened) -> None:
    """Enter added codes in the tables of M2M100's class, which otherwise hold a fixed list."""
    native, ids = new.native, new.source.ids
    tags = {t.strip("_"): t for t in stock.codes_of(new) if t not in native.lang_token_to_id}
    for code, tag in tags.items():
        native.lang_code_to_token[code] = tag
        native.lang_token_to_id[tag] = native.lang_code_to_id[code] = ids[tag]
    if tags:
        code, tag = next(iter(tags.items()))
        warn(
            "An M2M100Tokenizer loads only its own list of codes. After loading this one, run "
            f"tokenizer.lang_code_to_token[{code!r}] = {tag!r} and tokenizer.lang_token_to_id"
            f"[{tag!r}] = {ids[tag]}; then src_lang and get_lang_id take {code!r}. Set an "
            "old code as src_lang again before saving."
        )


def why_ids_moved(old: Opened, new: Opened) -> str:
    """Explain which IDs an extension has changed. Only OPUS-MT's and M2M100's can change."""
    if stock.is_marian(old):
        return (
            f"Every old ID is kept but that of <pad>, which moved from {old.native.pad_token_id} "
            f"to {new.native.pad_token_id}: CTranslate2 needs it last. adapt_model and "
            "--with-model move its row and settings."
        )
    moved = len(new.native.encoder) - len(old.native.encoder)
    return (
        f"Every piece keeps its ID, but the language codes moved up by {moved:,}, since they "
        "follow the pieces. adapt_model and --with-model move their rows."
    )


def edited_along(path: Path, old: Opened, new: Opened) -> bytes | None:
    """Return the SentencePiece model in `path` with the tokens of `new`, in their order.

    That needs a model whose pieces are the first tokens of `old`. For any other, return `None`.
    """
    try:
        model = _parsed(read_bytes(path))
    except DecodeError:  # Llama 3 has a file of another kind under this name
        return None
    first = [piece.piece for piece in model.pieces]
    if not first or first != old.source.tokens[: len(first)] or not new.source.backend:
        return None
    kept = len(_without(model, set(first) - new.source.ids.keys()).pieces)
    _append(model, new.source.tokens[kept:], new.source.backend)
    for id_, added in new.native.added_tokens_decoder.items():
        if id_ >= kept:
            model.pieces[id_].type = Piece.CONTROL if added.special else Piece.USER_DEFINED
            model.pieces[id_].score = 0
    model.trainer_spec.vocab_size = len(model.pieces)
    return model.SerializeToString()


# One model


def _models(opened: Opened, side: Role | None = None) -> dict[str, _Model]:
    """Return a copy of each model that can be changed freely, by the name of its file."""
    processors = _processors(opened, side).items()
    return {name: _parsed(processor.serialized_model_proto()) for name, processor in processors}


def _parsed(content: bytes) -> _Model:
    """Parse a model without its unknown fields: one can hold old cuts, which get checked."""
    fields = proto.ModelProto.FromString(content).ListFields()
    return proto.ModelProto(**{field.name: value for field, value in fields})


def _stand_in(model: _Model) -> Tokenizer:
    """Return a backend with the same pieces and IDs, which cuts ordinary words as `model` does."""
    pieces, spec = [piece.piece for piece in model.pieces], model.trainer_spec
    scores = {piece.piece: piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
    symbols = [piece.piece for piece in model.pieces if piece.type == Piece.USER_DEFINED]
    unknown = next(id_ for id_, piece in enumerate(model.pieces) if piece.type == Piece.UNKNOWN)
    if spec.model_type == spec.BPE:
        merges = every_split(sorted(scores, key=lambda piece: -scores[piece]))
        ids = {piece: id_ for id_, piece in enumerate(pieces)}
        options = {"unk_token": pieces[unknown], "byte_fallback": spec.byte_fallback}
        backend = Tokenizer(models.BPE(ids, merges, **options))
    else:
        vocab = [(piece, scores.get(piece, subwords.NEVER)) for piece in pieces]
        backend = Tokenizer(models.Unigram(vocab, unknown, spec.byte_fallback))
    charsmap = model.normalizer_spec.precompiled_charsmap
    backend.normalizer = normalizer(charsmap, symbols, known=(), runs=())
    steps: list[Any] = [pre_tokenizers.Split("\0", "removed")]  # no piece can hold a NUL
    steps += [pre_tokenizers.Metaspace(WORD_START)]
    steps += [pre_tokenizers.Split(Regex(any_of(symbols)), "removed")] if symbols else []
    backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return backend


def _with_symbols(old: Opened, side: Role | None, settings: Settings) -> dict[str, _Model]:
    """Return the edited models with the new symbols. In a lone model, a tag is a symbol too."""
    tags = () if stock.is_stock(old) else settings.language_tags
    edited = _models(old, side)
    for name, model in edited.items():
        types = {piece.piece: piece.type for piece in model.pieces}
        for symbol in (*tags, *settings.symbols):
            if symbol not in types:
                model.pieces.add(piece=symbol, score=0, type=Piece.USER_DEFINED)
            elif types[symbol] != Piece.USER_DEFINED:
                raise UsageError(
                    f"{name}: has {quote(symbol)} already, as a piece of another kind, which "
                    "cannot become a symbol without changing old text. Respell it."
                )
    return edited


def _append(model: _Model, pieces: Sequence[str], backend: Tokenizer) -> None:
    """Give `model` the pieces that `backend`, its stand-in, has gained."""
    if subwords.is_unigram(backend):
        scores = subwords.scores_of(backend)
    else:  # SentencePiece merges by score, so the new merges come last
        last = min(piece.score for piece in model.pieces)
        step = max(1.0, 2 * float(np.spacing(np.float32(-last))))  # which a 32-bit score can show
        scores = {piece: last - rank * step for rank, piece in enumerate(pieces, 1)}
    for piece in pieces:
        model.pieces.add(piece=piece, score=scores.get(piece, 0))


def _without(model: _Model, dropped: Collection[str]) -> _Model:
    """Take the pieces in the set `dropped` out of `model`, and return it."""
    old = list(model.pieces)
    del model.pieces[:]
    model.pieces.extend(piece for piece in old if piece.piece not in dropped)
    ids = {piece.piece: id_ for id_, piece in enumerate(model.pieces)}
    for key in ("pad_id", "unk_id", "bos_id", "eos_id"):
        if 0 <= (id_ := getattr(model.trainer_spec, key)) < len(old):
            setattr(model.trainer_spec, key, ids.get(old[id_].piece, -1))
    return model
