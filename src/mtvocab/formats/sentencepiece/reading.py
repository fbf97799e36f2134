"""Opens a SentencePiece model, and builds the backend that cuts text as it does.

The second half rebuilds the model's normalisation from the steps of `tokenizers`.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import sentencepiece
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as proto
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import any_of, merged_tokens, tokens_of
from mtvocab.core.pipeline import bpe_model, build_backend, one_space_a_word
from mtvocab.core.standard import standardise
from mtvocab.core.subwords import NEVER, is_unigram, scores_of
from mtvocab.errors import MtvocabError, damaged, option
from mtvocab.formats.agreement import Limit
from mtvocab.formats.sentencepiece.writing import Piece, from_piece, read_note, sentencepiece_limits
from mtvocab.formats.token_lists import (
    cut_specials,
    every_split,
    is_language_tag,
    numbered,
    pieces_in,
    require_own_model,
)
from mtvocab.specials import BYTE_TOKENS, ESCAPE, UNK_ID, WORD_START

_ROUNDING = 1e-6  # SentencePiece adds scores up in float32, and `tokenizers` in float64
# The whitespace options that `tokenizers` can follow, by the part of the model that holds them.
_USUAL_OPTIONS = {
    "normalizer_spec": {
        "add_dummy_prefix": True,
        "remove_extra_whitespaces": True,
        "escape_whitespaces": True,
    },
    "trainer_spec": {"split_by_whitespace": True, "treat_whitespace_as_suffix": False},
}

_APART = "\U0010fffb"  # stands before a mark while the rules run
_FIRST_STAND_IN = 0x10F000  # private characters, for symbols that normalisation must not touch
_JOINS_A_GRAPHEME = r"[\p{M}\x{200C}\x{200D}\x{E33}\x{EB3}\x{FF9E}\x{FF9F}]"
_PRECOMPOSED = range(0x80, 0x3100)  # from Latin-1 to the kana, where letters come with their marks
_CLASS_SIZE = 5_000  # Oniguruma refuses a class of more than 10,000 ranges


class SentencePieceModel:
    """Holds a model file, with SentencePiece's own processor for it."""

    owner = "SentencePiece"
    runs_itself = True

    def __init__(self, data: bytes, path: Path) -> None:
        self.path = path
        try:
            self.proto = proto.ModelProto.FromString(data)
            # The normaliser follows the pieces, so a file that was cut short lacks it.
            if not self.proto.HasField("normalizer_spec"):
                raise DecodeError
            self.processor = sentencepiece.SentencePieceProcessor(model_proto=data)
        except (DecodeError, RuntimeError, ValueError):
            raise damaged(path, "it is not a whole SentencePiece model") from None
        self.pieces: list[str] = [piece.piece for piece in self.proto.pieces]

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the model in a file."""
        return cls(read_bytes(path), path)

    def special_ids(self) -> list[int | None]:
        """Return the IDs of padding, unknown, start and end; `None` for one that it lacks."""
        own = self.processor
        ids = (own.pad_id(), own.unk_id(), own.bos_id(), own.eos_id())
        return [id_ if id_ >= 0 else None for id_ in ids]

    def scores_of(self, kind: int) -> dict[str, float]:
        """Return the pieces of one kind, such as `Piece.NORMAL`, with their scores."""
        return {piece.piece: piece.score for piece in self.proto.pieces if piece.type == kind}

    def cut(self, lines: list[str]) -> list[list[str]]:
        """Have SentencePiece cut each line into pieces."""
        return self.processor.encode(lines, out_type=str)

    def tag_pieces(self) -> list[str]:
        """Return the pieces that become language tags: control symbols, and those with a marker."""
        unmarked = self.tag_like_symbols()
        pieces = [*self.scores_of(Piece.CONTROL), *self.scores_of(Piece.USER_DEFINED)]
        return [
            piece
            for piece in pieces
            if is_language_tag(piece.lstrip(WORD_START), bare_too=True) and piece not in unmarked
        ]

    def tag_like_symbols(self) -> list[str]:
        """Return the symbols that are spelled like language tags, but stay symbols.

        SentencePiece cuts `<2de> a` into `▁ <2de> ▁a`. As a tag, it would lose the first ID.
        """
        symbols = self.scores_of(Piece.USER_DEFINED)
        return [symbol for symbol in symbols if is_language_tag(symbol, bare_too=True)]

    def misplaced_pieces(self, backend: Tokenizer, spellings: Sequence[str]) -> list[str]:
        """Return the learned tokens of `backend` that have another score, rank or type here.

        `spellings` are all its tokens in ID order, as this model spells them.
        """
        spelled = dict(zip(tokens_of(backend), spellings, strict=True))
        if is_unigram(backend):
            ours = {
                spelled[t]: score for t, score in scores_of(backend).items() if NEVER < score < 0
            }
        else:
            ours = dict.fromkeys((spelled[token] for token in merged_tokens(backend).values()), 0.0)
        rows = (self.proto.pieces[id_] for id_ in self.processor.piece_to_id(list(ours)))
        listed = {piece: row for piece, row in zip(ours, rows, strict=True) if row.piece == piece}
        theirs = {piece: row.score for piece, row in listed.items() if row.type == Piece.NORMAL}
        if is_unigram(backend):
            wrong = [p for p in theirs if not math.isclose(ours[p], theirs[p], rel_tol=_ROUNDING)]
        else:  # BPE merges the pair with the highest score first
            pairs = itertools.pairwise(theirs)
            wrong = [piece for pair in pairs if theirs[pair[0]] < theirs[pair[1]] for piece in pair]
        return [*wrong, *(piece for piece in listed if piece not in theirs)]

    def limits(self, backend: Tokenizer) -> list[Limit]:
        """Return the kinds of text on which the model's own IDs cannot be those of `backend`."""
        we_fuse = getattr(backend.model, "fuse_unk", True)  # a unigram model always does
        only_they_fuse = not (we_fuse or self.proto.trainer_spec.byte_fallback)
        return sentencepiece_limits(backend, fuses_unknowns=only_they_fuse)

    def ties(self, backend: Tokenizer) -> Limit:
        """Return the limit that `backend` may take the other of two equally likely cuts."""
        is_unigram = self.proto.trainer_spec.model_type == proto.TrainerSpec.UNIGRAM
        scores = self.scores_of(Piece.NORMAL)

        def covers(line: str) -> bool:
            [theirs], ours = self.cut([line]), backend.encode(line, add_special_tokens=False).tokens
            totals = (sum(scores.get(piece, 0) for piece in cut) for cut in (ours, theirs))
            cut_otherwise = ours != theirs and "".join(ours) == "".join(theirs)
            return is_unigram and cut_otherwise and math.isclose(*totals, rel_tol=_ROUNDING)

        reason = "rounding decides between cuts such as `00 0` and `0 00`"
        return Limit("text with two equally likely cuts", reason, covers)

    def backend(
        self, rows: Sequence[str], others: Collection[str] = (), tags: Collection[str] = ()
    ) -> Tokenizer:
        """Build a backend whose IDs from 4 on are `rows`, and then the pieces that they lack.

        `others` and `tags` are rows that need not come from this model.
        """
        known = {WORD_START}.union(*self.scores_of(Piece.NORMAL))  # characters
        known.update(piece for piece in self.scores_of(Piece.USER_DEFINED) if len(piece) == 1)
        pieces = {*self.pieces, *tags}
        # SentencePiece makes one piece of a run of characters that it does not know. A toolkit
        # with a vocabulary of its own looks that piece up, and may find it.
        runs = [row for row in rows if row not in pieces and known.isdisjoint(row)]
        require_own_model([row for row in rows if row not in others], {*runs, *pieces}, self.path)
        if note := read_note(self.proto, self.path):
            settings, merges = note
            tokens = [from_piece(row, settings) for row in rows]
            needed = [*settings.reserved_tokens, *pieces_in(merges)]
            return build_backend(settings, numbered(tokens, needed), merges)
        self._refuse_unusual()
        runs = [] if self.proto.trainer_spec.byte_fallback else runs
        return self._assemble(rows, known, runs, set(others).difference(pieces, runs))

    def _assemble(
        self, rows: Sequence[str], known: set[str], runs: Sequence[str], foreign: set[str]
    ) -> Tokenizer:
        """Build the backend of a model that we did not write.

        `known` are its characters, `runs` the rows made of other characters, and `foreign` the rows
        that it can never give.
        """
        scores, symbols = self.scores_of(Piece.NORMAL), list(self.scores_of(Piece.USER_DEFINED))
        byte_fallback = self.proto.trainer_spec.byte_fallback
        is_bpe = self.proto.trainer_spec.model_type == proto.TrainerSpec.BPE
        whole = _whole_pieces(symbols, known, runs)
        # Text must not find a foreign row. BPE could if it looks whole pieces up, and a unigram
        # model would prefer it to <unk>. Such rows keep their IDs under another spelling.
        hidden = {row for row in foreign if (whole if is_bpe else not known.issuperset(row))}
        spelled = (ESCAPE + row if row in hidden else row for row in rows)
        tokens = numbered(spelled, [*scores, *symbols, *(BYTE_TOKENS if byte_fallback else ())])

        if is_bpe:
            merges = every_split(sorted(scores, key=lambda piece: -scores[piece]))
            options = {"byte_fallback": byte_fallback, "ignore_merges": bool(whole)}
            backend = Tokenizer(bpe_model(tokens, merges, fuse_unk=True, **options))
        else:
            scores |= dict.fromkeys(symbols, 0.0)
            vocab = [(token, scores.get(token, NEVER)) for token in tokens]
            backend = Tokenizer(models.Unigram(vocab, UNK_ID, byte_fallback))
        charsmap = self.proto.normalizer_spec.precompiled_charsmap
        backend.normalizer = normalizer(charsmap, symbols, known, runs)
        controls = self.scores_of(Piece.CONTROL).keys() & set(rows)
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Metaspace(WORD_START),
                *([pre_tokenizers.Split(Regex(whole), "isolated")] if whole else []),
                cut_specials(bytes_too=byte_fallback, controls=controls),
            ]
        )
        decoding: list[Any] = [decoders.Replace(ESCAPE, "")] if hidden else []
        decoding += [decoders.ByteFallback()] if byte_fallback else []
        backend.decoder = decoders.Sequence([*decoding, decoders.Metaspace(WORD_START)])
        return standardise(backend)

    def _refuse_unusual(self) -> None:
        """Refuse a model whose options `tokenizers` cannot follow."""
        unusual = [
            f"{key}={not usual}"
            for part, keys in _USUAL_OPTIONS.items()
            for key, usual in keys.items()
            if getattr(getattr(self.proto, part), key) != usual
        ]
        spec = proto.TrainerSpec
        if self.proto.trainer_spec.model_type not in (spec.BPE, spec.UNIGRAM):
            unusual.append("a word or character model")
        if unusual:
            raise MtvocabError(
                f"{self.path}: cannot be reproduced: it has {', '.join(unusual)}, which "
                "`tokenizers` cannot follow. Import its tokenizer.json if there is one, or a "
                f"vocabulary file without the model, with {option('approximate')}."
            )


def _whole_pieces(symbols: Sequence[str], known: Collection[str], runs: Sequence[str]) -> str:
    """Return a pattern for what must become a single token, or "" if nothing must."""
    patterns = [any_of(symbols)] if symbols else []
    if runs:
        before_no_symbol = f"(?!{any_of(symbols)})" if symbols else ""
        patterns.append(f"(?:{before_no_symbol}{unknown_character(known)})+")
    return "|".join(patterns)


def normalizer(
    charsmap: bytes, symbols: Sequence[str], known: Collection[str], runs: Collection[str]
) -> Any:
    """Build the normaliser that applies the rules in `charsmap`, and leaves `symbols` unchanged.

    `known` are the model's characters. `runs` are the tokens that consist of other characters.
    """
    steps = _rules(charsmap)
    rules = normalizers.Sequence(steps)
    at_risk = [
        symbol
        for symbol in sorted(symbols, key=len, reverse=True)
        if rules.normalize_str(symbol) != symbol or (runs and not set(symbol).issubset(known))
    ]
    stand_ins = {symbol: chr(point) for point, symbol in enumerate(at_risk, _FIRST_STAND_IN)}
    if runs:
        # A run is looked up whole, so one that is no token must not be made of those that are.
        known = [*known, *stand_ins.values()]
        unknown = unknown_character(known)
        start = "|".join(["(?<![^ ])", *(f"(?<={chars})" for chars in _character_classes(known))])
        unlisted = f"(?={unknown})(?:{start})(?!{any_of([*runs, ESCAPE])}(?!{unknown})){unknown}+"
        steps.append(normalizers.Replace(Regex(unlisted), ESCAPE))
    return normalizers.Sequence(
        [
            *(normalizers.Replace(symbol, char) for symbol, char in stand_ins.items()),
            *steps,
            *(normalizers.Replace(char, symbol) for symbol, char in stand_ins.items()),
            # Any other space parts words only if the model's rules make a plain one of it.
            *one_space_a_word(" +"),
        ]
    )


def _rules(charsmap: bytes) -> list[Any]:
    """Return the steps that apply SentencePiece's rules.

    SentencePiece rewrites the longest match at each position. `Precompiled` runs the same rules,
    but replaces a whole short grapheme by what its first match gives, which drops marks, and never
    composes a long one. So for rules that compose as NFKC does, it gets each mark alone, and NFC
    composes them.
    """
    if not charsmap:
        return []
    rules = normalizers.Precompiled(charsmap)
    if rules.normalize_str("u\u0308") != "ü":
        return [rules]
    composes = _character_classes(_composing_marks())[0]
    return [
        normalizers.Replace(Regex(f"(?<=[\\s\\S])(?={_JOINS_A_GRAPHEME})"), _APART),
        rules,
        # The other marks stay apart, or NFC would sort them, which SentencePiece does not.
        normalizers.Replace(Regex(f"(?<={composes}|\\P{{M}}){_APART}(?={composes})"), ""),
        normalizers.NFC(),
        normalizers.Replace(_APART, ""),
    ]


def _composing_marks() -> set[str]:
    """Return the marks that can merge with a letter into one character."""
    parts = (unicodedata.normalize("NFD", chr(point)) for point in _PRECOMPOSED)
    return {mark for decomposed in parts for mark in decomposed[1:]}


def unknown_character(known: Iterable[str]) -> str:
    r"""Return a pattern for one character that is neither a plain space nor `known`.

    >>> print(unknown_character("abcx"))
    (?:(?![a-cx])[^ ])
    """
    return f"(?:(?!{'|'.join(_character_classes(known))})[^ ])"


def _character_classes(chars: Iterable[str]) -> list[str]:
    """Return as few patterns like `[a-cx]` as it takes to match `chars`."""
    ranges: list[list[str]] = []
    for char in sorted(set(chars)):
        if ranges and ord(ranges[-1][-1]) + 1 == ord(char):
            ranges[-1][1:] = [char]
        else:
            ranges.append([char])
    spelled = ["-".join(map(_escape, ends)) for ends in ranges]
    starts = range(0, len(spelled), _CLASS_SIZE)
    return [f"[{''.join(spelled[start : start + _CLASS_SIZE])}]" for start in starts]


def _escape(char: str) -> str:
    return char if re.fullmatch(r"\w", char) else f"\\x{{{ord(char):X}}}"
