"""Turns another program's list of tokens and IDs into our vocabulary, with the way back.

Every import reads its toolkit's file into a `Listing`. With the subword model that goes with it,
the result cuts text as the toolkit does. Without one it is exact for whole words, and approximate
for subwords.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import add_tags, end_symbol_steps
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import Vocabulary, renumbered
from mtvocab.errors import MtvocabError, option, quote
from mtvocab.formats.agreement import Limit
from mtvocab.formats.paths import starts_as_model
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.writing import sentencepiece_limits
from mtvocab.formats.token_lists import (
    SPECIAL_NAMES,
    cut_specials,
    find_specials,
    numbered,
    require_distinct_ids,
)
from mtvocab.opening import Encoder
from mtvocab.specials import (
    BOS_ID,
    BYTE_TOKENS,
    END_SYMBOL,
    ESCAPE,
    SPECIAL_TOKENS,
    UNK_ID,
    UNK_TOKEN,
    WORD_START,
)
from mtvocab.toolkits.codes import JOINER, Codes, is_codes, respell
from mtvocab.toolkits.interface import Judged, first_lines, many, mostly, refuse_inexact
from mtvocab.verifying.findings import Judge, as_encoder, other_cuts

_MAX_COUNT = np.iinfo(np.int64).max
_ONMT_JOINER = "￭"
_ONMT_CASE_MARK = "｟mrk_"
_MARKED_SHARE = 0.02  # a word vocabulary has a stray marker or two; a subword one, thousands
_APPROXIMATE = (
    "Imported without its subword model, so the segmentation is approximate: "
    "many sentences get other pieces than the model gives."
)
_PIECES_PARTED = Limit(
    "text with other spaces than plain ones",
    "the toolkit parts pieces at them after they are cut",
    lambda line: any(char.isspace() for char in line.replace(" ", "")),
)

_BYTE_LEVEL_SPACE = "Ġ"


# Either has `owner`, the name of its program; `cut`, which runs that program if `runs_itself`;
# and `backend`, our reproduction of it.
Segmenter = SentencePieceModel | Codes


@dataclass(frozen=True)
class Listing:
    """Lists the tokens of another program, called their owner, with its IDs for them."""

    path: Path
    kind: str  # of file, for messages: "a JSON vocabulary"
    rows: Mapping[str, int]  # the ordinary tokens, in ID order
    special_ids: Sequence[int | None]  # of padding, unknown, start and end, where it has them
    counts: Mapping[str, int] = field(default_factory=dict)  # how often each row occurred
    tags: Mapping[str, int] = field(default_factory=dict)  # as typed in a sentence; rows or not
    specials: Mapping[str, int] = field(default_factory=dict)  # as the owner spells them
    decoder_start: int | None = None  # the ID that its decoder starts from, if not the start's
    placeholders: Collection[str] = ()  # rows that only hold an ID, which no subword model gives
    any_space_parts: bool = False  # it parts tokens at all whitespace, not only at plain spaces

    @classmethod
    def of(
        cls,
        path: Path,
        kind: str,
        ids: Mapping[str, int],
        specials: Sequence[str | None] | None = None,
    ) -> Self:
        """Make a listing from every token's ID.

        `specials` are the padding, unknown, start and end tokens. By default, the spellings tell.
        """
        require_distinct_ids(ids, path)
        specials = specials or find_specials(ids)
        in_order = sorted(ids, key=ids.__getitem__)
        rows = {token: ids[token] for token in in_order if token and token not in specials}
        special_ids = [None if token is None else ids.get(token) for token in specials]
        spelled = {token: ids[token] for token in in_order if token in specials}
        listing = cls(path, kind, rows, special_ids, specials=spelled)
        listing._require_rows()
        return listing

    @property
    def ids(self) -> dict[str, int]:
        """Every token that the owner can look up, with its ID."""
        return {**self.specials, **self.rows}

    @property
    def unknown_id(self) -> int:
        """The owner's ID for unknown text. A listing without one is refused."""
        if (id_ := self.special_ids[UNK_ID]) is None:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has no token for unknown text, such as <unk>. "
                "Add the special tokens, at the IDs that the model has for them."
            )
        return id_

    def marker(self) -> str | None:
        """Return the mark by which the rows show that they are subwords; `None` for whole words."""
        marked = {
            WORD_START: sum(WORD_START in row for row in self.rows),
            JOINER: sum(row.endswith(JOINER) for row in self.rows),
            _ONMT_JOINER: sum(_ONMT_JOINER in row for row in self.rows),
        }
        marker = max(marked, key=marked.__getitem__)
        self._refuse_onmt_modes(marker)
        return marker if marked[marker] > _MARKED_SHARE * len(self.rows) else None

    def encoder(self, program: str, segmenter: Segmenter | None) -> Encoder:
        """Return the owner's way from lines to IDs: `segmenter` cuts, and each piece is looked up.

        Without a segmenter, the words are looked up whole. `program` is the name for messages.
        """
        ids, unknown = self.ids, self.unknown_id
        separator = None if self.any_space_parts else " "

        def look_up(text: str) -> list[int]:
            return [ids.get(token, unknown) for token in text.split(separator) if token]

        def encode(lines: list[str]) -> list[list[int]]:
            # A tag is put before a sentence once that is cut, so no subword model sees it.
            tags = [word if (word := line.partition(" ")[0]) in self.tags else "" for line in lines]
            texts = [line.removeprefix(tag) for tag, line in zip(tags, lines, strict=True)]
            if segmenter:
                texts = [" ".join(pieces) for pieces in segmenter.cut(texts)]
            return [
                [self.tags[tag], *look_up(text)] if tag else look_up(text)
                for tag, text in zip(tags, texts, strict=True)
            ]

        return as_encoder(program, ids, encode)

    def cut_by(
        self, model: Path | None, *, approximate: bool, others: Collection[str] = ()
    ) -> Judged:
        """Return the vocabulary that cuts text as `model`, codes or SentencePiece's, does.

        Without a model, words are looked up whole, and subwords are refused unless `approximate`.
        `others` are rows that need not come from the model.
        """
        self._require_rows()
        rows, marker = list(self.rows), self.marker()
        if model:
            joiner = _ONMT_JOINER if marker == _ONMT_JOINER else JOINER
            return self.with_segmenter(_open_segmenter(model.expanduser(), joiner), others)
        if marker is None:
            return self.around(_from_words(rows, any_space=self.any_space_parts)), None
        problem = f"lists subwords, marked with {marker!r}, and does not say how words are cut."
        remedy = f"Name its codes or SentencePiece model with {option('model', 'FILE')}"
        refuse_inexact(self.path, problem, remedy, approximate=approximate)
        # Without counts, go by Zipf's law: vocabularies list the commonest tokens first.
        counts = [self.counts.get(row, len(rows) // rank) for rank, row in enumerate(rows, 1)]
        return self.around(_from_frequencies(rows, counts, marker), _APPROXIMATE), None

    def with_segmenter(self, segmenter: Segmenter, others: Collection[str] = ()) -> Judged:
        """Return the vocabulary that cuts as `segmenter` does, and the judge of that."""
        vocabulary = self.around(segmenter.backend(list(self.rows), others, self.tags))
        limits = [self.tags_inside_text(), *([_PIECES_PARTED] if self.any_space_parts else [])]
        if isinstance(segmenter, Codes):
            limits += segmenter.limits
        else:
            limits += sentencepiece_limits(vocabulary.backend, fuses_unknowns=False)
            limits.append(segmenter.ties(vocabulary.backend))
        theirs = self.encoder(segmenter.owner, segmenter)
        return vocabulary, Judge(theirs, other_cuts(segmenter.path), limits, segmenter.runs_itself)

    def around(self, backend: Tokenizer, note: str | None = None) -> Vocabulary:
        """Return the vocabulary of `backend`, whose IDs from 4 on are the rows, and add the tags.

        Its `original_ids` lead to the owner's IDs. A token that the owner lacks, special or not,
        leads to the owner's unknown token.
        """
        add_tags(backend, list(self.tags))
        old_ids = [*self.special_ids, *self.rows.values()]
        old_ids += [None] * (backend.get_vocab_size() - len(old_ids))
        if self.decoder_start is not None:
            old_ids[BOS_ID] = self.decoder_start
        for id_, tag in tags_of(backend).items():
            old_ids[id_] = self.tags.get(tag, old_ids[id_])
        known_ids = [self.unknown_id if id_ is None else id_ for id_ in old_ids]

        frequencies = {}
        if 0 < max(self.counts.values(), default=0) <= _MAX_COUNT:
            frequencies["text"] = by_id = np.zeros(max(known_ids) + 1, np.int64)
            for token, id_ in (*self.tags.items(), *self.rows.items()):
                by_id[id_] = self.counts.get(token, 0)
        return replace(renumbered(backend, known_ids, frequencies), note=note)

    def tags_inside_text(self) -> Limit:
        """Return the limit that an import and its owner agree on a tag only before a sentence."""

        def covers(line: str) -> bool:
            first, _, rest = line.partition(" ")
            return any(tag in (rest if first in self.tags else line) for tag in self.tags)

        reason = "here it is a tag wherever no letter or digit touches it"
        return Limit("a language tag anywhere but before a sentence", reason, covers)

    def _require_rows(self) -> None:
        if not self.rows:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has only special tokens. Give the whole file."
            )

    def _refuse_onmt_modes(self, marker: str) -> None:
        """Refuse rows from the modes of OpenNMT's tokenizer that split punctuation off words.

        Only those modes put the joiner before a piece, and only case markup has its own tokens.
        """
        marks = (_ONMT_CASE_MARK, _ONMT_JOINER) if marker == _ONMT_JOINER else _ONMT_CASE_MARK
        if telltales := [row for row in self.rows if row.startswith(marks) and len(row) > 1]:
            raise MtvocabError(
                f"{self.path}: tokens such as {quote(telltales[:3])} come from onmt_tokenize in "
                "aggressive or conservative mode, or with case markup. `tokenizers` cannot "
                "reproduce how it splits text, so the IDs would differ. Keep tokenizing with "
                "pyonmttok, or train anew."
            )


def typed_specials(theirs: Iterable[str]) -> Limit:
    """Return the limit that text never gives a special token here, neither ours nor `theirs`."""
    specials = (*theirs, *SPECIAL_TOKENS)
    return Limit(
        "a special token typed in a sentence",
        "it stays text here",
        lambda line: any(token in line for token in specials),
    )


def _open_segmenter(path: Path, joiner: str) -> Segmenter:
    """Open a SentencePiece model or a codes file. `joiner` marks the pieces that codes cut."""
    if starts_as_model(data := read_bytes(path)):
        return SentencePieceModel(data, path)
    refuse_companion(path)
    return Codes(path, joiner)


def refuse_companion(path: Path) -> None:
    """Refuse, by name, a file that lies beside a tokenizer's main file and means little alone."""
    lines = first_lines(path)
    scored = mostly(r".+\t(?:-[\d.e+-]+|0)", lines) and any("\t-" in line for line in lines)
    if scored and any(WORD_START in line or line.startswith("<unk>\t") for line in lines):
        raise MtvocabError(
            f"{path}: is SentencePiece's .vocab, a list of scores for people to read, and not a "
            "vocabulary with counts. Import the .model that was written beside it."
        )
    if is_codes(path):
        refuse_byte_level([line.partition(" ")[0] for line in lines], path)


def refuse_byte_level(tokens: Sequence[str], path: Path) -> None:
    """Refuse the tokens of a byte-level BPE, whose files do not say how text is split."""
    if many(token.startswith(_BYTE_LEVEL_SPACE) for token in tokens):
        raise MtvocabError(
            f"{path}: is a part of a byte-level BPE, as GPT-2 has, and does not say how text is "
            "split. Import its tokenizer.json, which AutoTokenizer's save_pretrained writes."
        )


def _from_words(rows: Sequence[str], *, any_space: bool) -> Tokenizer:
    """Build a backend that looks whole words up.

    Only a plain space parts words, so a token may hold a tab or a no-break space. With
    `any_space`, all that Python takes for whitespace does.
    """
    vocab = {token: id_ for id_, token in enumerate(numbered(rows))}
    backend = Tokenizer(models.WordLevel(vocab, UNK_TOKEN))
    backend.normalizer = normalizers.Sequence(
        [
            *([normalizers.Replace(Regex(r"[\s\x1c-\x1f]"), " ")] if any_space else []),
            normalizers.Replace(Regex(r"\A[\t-\r ]+|[\t-\r ]+\z"), ""),
            # A word that spells one of our specials stays text.
            normalizers.Replace(Regex(f"(?<![^ ])<(?={SPECIAL_NAMES}(?![^ ]))"), ESCAPE),
        ]
    )
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "removed")
    backend.decoder = decoders.Sequence(
        [decoders.Replace(ESCAPE, "<"), decoders.WordPiece(ESCAPE, cleanup=False)]
    )
    return standardise(backend)


def _from_frequencies(rows: Sequence[str], counts: Sequence[int], marker: str) -> Tokenizer:
    """Build a unigram model of subword rows: without merges, the likeliest cut is the best guess.

    `marker` is `WORD_START`, or the joiner of the pieces whose word goes on.
    """
    joiner = None if marker == WORD_START else marker
    tokens = numbered(respell(row, joiner, END_SYMBOL) if joiner else row for row in rows)
    total = sum(counts) + len(counts)
    scores = [math.log((count + 1) / total) for count in (*[0] * len(SPECIAL_TOKENS), *counts)]
    byte_fallback = set(rows).issuperset(BYTE_TOKENS)
    backend = Tokenizer(
        models.Unigram(list(zip(tokens, scores, strict=True)), UNK_ID, byte_fallback)
    )
    splitting: list[Any] = [pre_tokenizers.WhitespaceSplit()]
    if joiner:
        backend.normalizer = normalizers.Sequence(end_symbol_steps())
        backend.decoder = decoders.BPEDecoder(END_SYMBOL)
    elif many(row[1:].endswith(WORD_START) for row in rows):  # the marker follows a word
        backend.normalizer = normalizers.Replace(Regex(r"(?<=\S)(?!\S)"), WORD_START)
        backend.decoder = decoders.BPEDecoder(WORD_START)
    else:
        backend.normalizer = normalizers.NFKC()  # SentencePiece's default
        splitting.append(pre_tokenizers.Metaspace(WORD_START))
        backend.decoder = decoders.Sequence(
            [decoders.ByteFallback(), decoders.Metaspace(WORD_START)]
        )
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [*splitting, cut_specials(bytes_too=byte_fallback)]
    )
    return standardise(backend)
