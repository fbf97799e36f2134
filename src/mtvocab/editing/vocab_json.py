"""Edits OPUS-MT's and M2M100's tokenizers: SentencePiece cuts, and a `vocab.json` gives the IDs.

The two need not agree. A piece that `vocab.json` does not list becomes `<unk>`, and OPUS-MT's one
list serves two models, one for each side.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import lists
from mtvocab.core.backend import any_of
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.editing.editor import Shrunk, refuse_side
from mtvocab.editing.piece_model import PieceModel
from mtvocab.editing.pretrained import StockEditor, write_json
from mtvocab.errors import MtvocabError, UsageError, warn
from mtvocab.opening import Encoder, open_tokenizer
from mtvocab.training import shrinking
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText

_VOCAB = "vocab.json"


class VocabJsonEditor(StockEditor):
    """Edits `edited`, which are some of the tokenizer's `processors`, by their file names."""

    def __init__(
        self, stock: Any, side: Role | None, processors: Mapping[str, Any], edited: Sequence[str]
    ) -> None:
        super().__init__(stock, side)
        self._models = {
            name: PieceModel(processor.serialized_model_proto(), Path(name))
            for name, processor in processors.items()
        }
        self._edited = edited
        self._listed: list[str] = sorted(stock.encoder, key=stock.encoder.get)

    def extended(self, text: NewText, wanted: Extension) -> Self:
        settings = self._settings(wanted, text)
        unlisted = self._unlisted_pieces(text)
        if wanted.add and wanted.add <= len(unlisted):
            raise MtvocabError(
                f"add {wanted.add} is too small: the text needs {len(unlisted):,} pieces that "
                f"{_VOCAB} lacks. Add more than that."
            )
        add = wanted.add and wanted.add - len(unlisted)
        reserved = [*settings.language_tags, *settings.symbols]
        listed, models = dict.fromkeys([*self._listed, *reserved, *unlisted]), dict(self._models)
        for name in self._edited:
            # The first model takes all the room. The second gets those tokens that suit it too.
            old, is_second = models[name].with_symbols(settings.symbols), name != self._edited[0]
            models[name] = old.grown(text, settings, add, free=listed, only_free=is_second)
            listed |= dict.fromkeys(models[name].pieces[len(old.pieces) :])
        new = self._with(self._arranged(list(listed)), models, settings.language_tags)
        new._require_symbols(settings.symbols)
        return new

    def _unlisted_pieces(self, text: NewText) -> list[str]:
        """Return the pieces that the edited models cut from `text`, and that have no ID."""
        used = []
        for model in map(self._models.__getitem__, self._edited):
            parts = (part for counts in text.languages.values() for part in counts.words)
            counts = sum(model.count(part.words) for part in parts)
            used += [model.pieces[id_] for id_ in np.flatnonzero(counts)]
        return [piece for piece in dict.fromkeys(used) if piece not in self._ids]

    def shrunk(self, corpora: Sequence[Corpus], wanted: shrinking.Shrinking) -> Shrunk:
        edited = [self._models[name] for name in self._edited]
        unlisted = (piece for model in edited for piece in model.pieces if piece not in self._ids)
        every = [*self.tokens, *dict.fromkeys(unlisted)]
        counts = self._count(corpora, every)
        parts: dict[str, list[str]] = {}
        for model in edited:
            for piece, its_parts in shrinking.parts_of(model.stand_in).items():
                parts.setdefault(piece, []).extend(its_parts)

        protected = self._needed_tokens()
        for name, model in self._models.items():
            is_edited = name in self._edited
            protected.update(model.protected(wanted.keep_alphabet) if is_edited else model.pieces)
        # A piece without an ID costs no row. It stays if the text uses it, or a kept piece does.
        used = [every[id_] for id_ in np.flatnonzero(counts) if id_ >= len(self.tokens)]
        protected.update(_with_their_parts(used, parts))
        all_parts = {piece: list(self._listed_parts(piece, parts)) for piece in parts}
        listed_counts = counts[: len(self.tokens)]
        dropped = shrinking.tokens_to_drop(self.tokens, listed_counts, all_parts, protected, wanted)

        gone = {self.tokens[id_] for id_ in dropped.ids}
        kept = protected.union(_with_their_parts(self._ids.keys() - gone, parts))
        gone.update(piece for piece in every if piece not in kept)
        models = self._models | {name: self._models[name].without(gone) for name in self._edited}
        listed = [token for token in self._listed if token not in gone]
        return Shrunk(self._with(listed, models), dropped.lossless)

    def _count(self, corpora: Sequence[Corpus], pieces: Sequence[str]) -> Any:
        """Count how often the edited models, all together, cut each of `pieces` from the text."""
        index = {piece: number for number, piece in enumerate(pieces)}
        edited = [self._models[name] for name in self._edited]
        numbering = [np.array([index[piece] for piece in model.pieces]) for model in edited]
        taken_out = any_of([*self._added(), *self._codes()])  # before SentencePiece sees a line

        def encode(lines: pa.Array) -> pa.ListArray:
            lines = pc.split_pattern_regex(lines, taken_out).flatten()
            cut = zip(edited, numbering, strict=True)
            ids = np.concatenate([ids[m.encode(lines).flatten().to_numpy()] for m, ids in cut])
            return lists(ids, np.array([len(ids)]))

        return shrinking.count_all_ids(corpora, encode, len(pieces))

    def _listed_parts(self, piece: str, parts: shrinking.Parts) -> Iterator[str]:
        """Yield the parts of a piece, and for each that has no ID, the parts of that."""
        for part in parts.get(piece, ()):
            yield from [part] if part in self._ids else self._listed_parts(part, parts)

    def _with(
        self, listed: Sequence[str], models: Mapping[str, PieceModel], new_codes: Sequence[str] = ()
    ) -> Self:
        """Return the editor of the tokenizer that has `listed` in its `vocab.json`."""

        def write(folder: Path) -> None:
            write_json(folder / _VOCAB, {token: id_ for id_, token in enumerate(listed)})
            for name, model in models.items():
                (folder / name).write_bytes(model.proto.SerializeToString())

        after_the_list = self.tokens[len(self._listed) :]
        special = new_codes if hasattr(self._stock, "src_lang") else ()
        new = self._rewritten(list(dict.fromkeys([*listed, *after_the_list])), write, special)
        new.notes = list(new._notes_on_moved_ids(self))
        return new

    def _arranged(self, listed: list[str]) -> list[str]:
        """Return the old and the new rows of `vocab.json` in the order that the family needs."""
        return listed

    def _notes_on_moved_ids(self, old: Self) -> Iterator[str]:
        yield from ()

    def _cut_token(self, token: str, new: Self) -> list[int]:
        having = (n for n, m in new._models.items() if m.stand_in.token_to_id(token) is not None)
        model = self._models[next(having, self._edited[0])].stand_in.model
        unknown = self._stock.unk_token_id
        return [self._ids.get(piece.value, unknown) for piece in model.tokenize(token)]


class MarianEditor(VocabJsonEditor):
    """Edits OPUS-MT's tokenizer: one of its two models, or both."""

    _FILES: Mapping[Role, str] = {"src": "source.spm", "tgt": "target.spm"}

    def __init__(self, stock: Any, side: Role | None) -> None:
        if stock.separate_vocabs:
            raise MtvocabError(
                "This MarianTokenizer has separate_vocabs, and only one with a single vocab.json "
                "can be edited. `mtvocab import` converts it to a pair whose sides can be."
            )
        if side not in (None, *ROLES):
            raise UsageError("Say which model to edit: side is 'src' or 'tgt', or None for both.")
        self._roles = [side] if side else ROLES
        processors = {self._FILES["src"]: stock.spm_source, self._FILES["tgt"]: stock.spm_target}
        super().__init__(stock, side, processors, [self._FILES[role] for role in self._roles])

    def cutters(self) -> Mapping[str, Encoder]:
        sides, names = open_tokenizer(self._stock), {"src": "source", "tgt": "target"}
        return {names[role]: sides.of(role) for role in self._roles}

    def _tag_for_language(self, language: str) -> str:
        return language

    def _spelled(self, tag: str) -> str:
        return f">>{tag.strip('<>')}<<"

    def _codes(self) -> list[str]:
        return self._stock.supported_language_codes

    def _arranged(self, listed: list[str]) -> list[str]:
        pad = self._stock.pad_token
        old_added = self.tokens[len(self._listed) :]  # they keep their IDs by entering the list
        listed = [*self._listed, *old_added, *listed[len(self._listed) :]]
        return [*(t for t in listed if t != pad), pad] if self.tokens[-1] == pad else listed

    def _notes_on_moved_ids(self, old: Self) -> Iterator[str]:
        before, after = old._stock.pad_token_id, self._stock.pad_token_id
        if after > before:
            yield (
                f"Every old ID is kept but that of <pad>, which moved from {before} to {after}: "
                "CTranslate2 needs it last. adapt_model and --with-model move its row and settings."
            )


class M2M100Editor(VocabJsonEditor):
    """Edits M2M100's tokenizer, whose class numbers a fixed list of codes after `vocab.json`."""

    def __init__(self, stock: Any, side: Role | None) -> None:
        refuse_side(side)
        file = stock.vocab_files_names["spm_file"]
        super().__init__(stock, side, {file: stock.sp_model}, [file])

    def extended(self, text: NewText, wanted: Extension) -> Self:
        new = super().extended(text, wanted)
        stock = new._stock
        codes = {tag.strip("_"): tag for tag in new._codes() if tag not in stock.lang_token_to_id}
        stock.lang_code_to_token.update(codes)
        stock.lang_token_to_id.update({tag: new._ids[tag] for tag in codes.values()})
        stock.lang_code_to_id.update({code: new._ids[tag] for code, tag in codes.items()})
        for code, tag in list(codes.items())[:1]:
            warn(
                "An M2M100Tokenizer loads only its own list of codes. After loading this one, run "
                f"tokenizer.lang_code_to_token[{code!r}] = {tag!r} and tokenizer.lang_token_to_id"
                f"[{tag!r}] = {new._ids[tag]}; then src_lang and get_lang_id take {code!r}. Set an "
                "old code as src_lang again before saving."
            )
        return new

    def _spelled(self, tag: str) -> str:
        return f"__{tag.strip('_')}__"

    def _codes(self) -> list[str]:
        added = (token for token in self._added() if token == self._spelled(token))
        return list(dict.fromkeys([*self._stock.lang_token_to_id, *added]))

    def _rows(self) -> Sequence[str]:
        # CTranslate2's converter expects these rows, with which fairseq rounded the size up.
        return [*self.tokens, *(f"madeupword {n}" for n in range(self._stock.num_madeup_words))]

    def _notes_on_moved_ids(self, old: Self) -> Iterator[str]:
        if (moved := len(self._listed) - len(old._listed)) > 0:
            yield (
                f"Every piece keeps its ID, but the language codes moved up by {moved:,}, since "
                "they follow the pieces. adapt_model and --with-model move their rows."
            )


def _with_their_parts(pieces: Iterable[str], parts: shrinking.Parts) -> set[str]:
    """Return `pieces`, their parts, the parts of those, and so on.

    >>> sorted(_with_their_parts(["abc"], {"abc": ["ab", "c"], "ab": "ab", "bc": "bc"}))
    ['a', 'ab', 'abc', 'b', 'c']
    """
    found, waiting = set[str](), set(pieces)
    while waiting:
        found |= waiting
        waiting = {part for piece in waiting for part in parts.get(piece, ())} - found
    return found
