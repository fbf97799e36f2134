"""An EOLE vocabulary as one of our tokenizers, with the way back to EOLE's IDs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field
from tokenizers import Tokenizer

from mtvocab._support.files import read_bytes
from mtvocab.core.renumbering import renumbered
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats import without_model
from mtvocab.formats.sentencepiece.reading import from_sentencepiece
from mtvocab.formats.subword_nmt import from_codes
from mtvocab.settings import Options
from mtvocab.specials import SPECIAL_TOKENS, WORD_START
from mtvocab.toolkits.eole.vocab_file import (
    EOLE_MAX_SIZE,
    eole_order,
    read_eole_vocab,
    specials_in_use,
)

_BPE_JOINER, _ONMT_JOINER = "@@", "￭"
_MARKED_SHARE = 0.02  # a word vocabulary has a stray marker or two; a subword one, thousands
_APPROXIMATE = (
    "Imported without its subword model, so the segmentation is approximate: "
    "many sentences get other pieces than in EOLE."
)


class ImportOptions(Options):
    """What the EOLE config says about its vocabularies."""

    model: Path | None = Field(None, description="subword-nmt codes or a SentencePiece model")
    min_frequency: int = Field(0, ge=0, description="EOLE's src_words_min_frequency")
    vocab_size: int | None = Field(None, gt=4, description="EOLE's src_vocab_size (default: all)")
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")
    tgt_min_frequency: int = Field(0, ge=0, description="EOLE's tgt_words_min_frequency")
    tgt_vocab_size: int | None = Field(None, gt=4, description="EOLE's tgt_vocab_size")

    def convert(self, path: Path) -> TokenizerData:
        if not self.tgt_vocab and (self.tgt_model or self.tgt_min_frequency or self.tgt_vocab_size):
            raise UsageError("The target's options need a target vocabulary: give tgt_vocab.")
        source = _convert(path, self.model, self.min_frequency, self.vocab_size)
        if not self.tgt_vocab:
            return TokenizerData(source)
        model = self.tgt_model or self.model
        target = _convert(self.tgt_vocab, model, self.tgt_min_frequency, self.tgt_vocab_size)
        return TokenizerData(source, target, "bare")


def _convert(path: Path, model: Path | None, min_frequency: int, size: int | None) -> Vocabulary:
    vocab = read_eole_vocab(path, min_frequency)
    listed = read_eole_vocab(path).tokens if min_frequency else vocab.tokens
    specials = specials_in_use(listed)
    eole_ids = {token: id_ for id_, token in enumerate(eole_order(vocab.tokens, specials)[:size])}
    rows = [token for token in eole_ids if token and token not in specials]
    if not rows or not eole_ids.keys() >= set(specials):
        raise MtvocabError(
            f"{path}: too few tokens are left. Lower min_frequency, or raise the size."
        )
    if repeated := [token for token, times in Counter(vocab.tokens).items() if times > 1]:
        warn(f"{path}: {quote(repeated)} stand twice; original_ids follows EOLE in moving them up.")
    if size is None and len(eole_ids) > EOLE_MAX_SIZE:
        warn(
            f"{path}: all {len(eole_ids):,} tokens are kept, but by default EOLE keeps "
            f"{EOLE_MAX_SIZE:,}. To fit a checkpoint, give the vocab_size of its config."
        )

    by_token = dict(zip(vocab.tokens, vocab.counts or (), strict=False))
    # Without counts, go by Zipf's law: EOLE lists the commonest tokens first.
    counts = [by_token.get(row, len(rows) // rank) for rank, row in enumerate(rows, 1)]
    backend, note = _backend(path, rows, counts, model, exported=listed[:4] == SPECIAL_TOKENS)
    if note:
        warn(f"{path}: {note} Give the model for an exact import.")

    known = vocab.counts is not None and max(vocab.counts) < 2**63
    frequencies = {"text": np.array([by_token.get(t, 0) for t in eole_ids])} if known else {}
    old_ids = [eole_ids[token] for token in (*specials, *rows)]
    return replace(renumbered(backend, old_ids, frequencies), note=note)


def _backend(
    path: Path, rows: Sequence[str], counts: Sequence[int], model: Path | None, *, exported: bool
) -> tuple[Tokenizer, str | None]:
    """A tokenizer whose IDs from 4 on are `rows` and then any added pieces, and its caveat."""
    marker = _marker(path, rows)
    if model:
        data = read_bytes(model.expanduser())
        if data.startswith(b"\n"):  # how protobuf starts the list of pieces
            return from_sentencepiece(data, model, rows), None
        joiner = _ONMT_JOINER if marker == _ONMT_JOINER else _BPE_JOINER
        return from_codes(model.expanduser(), rows, joiner), None
    if marker is None:
        return without_model.from_words(rows), None
    if marker == WORD_START and exported:
        return without_model.from_merge_order(rows), _APPROXIMATE
    backend = without_model.from_frequencies(rows, counts, None if marker == WORD_START else marker)
    return backend, _APPROXIMATE


def _marker(path: Path, rows: Sequence[str]) -> str | None:
    """How the rows mark subwords; `None` for whole words."""
    marked = {
        WORD_START: sum(WORD_START in row for row in rows),
        _BPE_JOINER: sum(row.endswith(_BPE_JOINER) for row in rows),
        _ONMT_JOINER: sum(_ONMT_JOINER in row for row in rows),
    }
    marker = max(marked, key=marked.__getitem__)
    # Only those modes split punctuation off, and even without subwords they mark where.
    telltales = [row for row in rows if row.startswith((_ONMT_JOINER, "｟mrk_")) and len(row) > 1]
    if telltales and (marker == _ONMT_JOINER or telltales[0][0] != _ONMT_JOINER):
        raise MtvocabError(
            f"{path}: tokens such as {quote(telltales[:3])} come from onmt_tokenize in aggressive "
            "or conservative mode, or with case markup. `tokenizers` cannot reproduce how it "
            "splits text, so the IDs would differ. Keep tokenizing with pyonmttok, or train anew."
        )
    return marker if marked[marker] > _MARKED_SHARE * len(rows) else None
