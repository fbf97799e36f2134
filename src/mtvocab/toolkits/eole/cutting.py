"""Whether EOLE cuts text into our pieces."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import sentencepiece
from tokenizers import models

from mtvocab._support.files import read_bytes
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.specials import UNK_ID, WORD_START
from mtvocab.toolkits.eole.causes import changed_since_export, to_write
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.importing import as_vocabulary, tags_in
from mtvocab.toolkits.eole.numbering import Numbering
from mtvocab.toolkits.eole.transforms import HARD_EOS, NEWLINE, TOKENIZERS, Segmenter
from mtvocab.toolkits.verify.verifier import Cause, Encode, Side, Verifier, encoder

_SAMPLE_LINES = 200
_PIECES_SHARE = 0.9  # of the words of a corpus that was cut beforehand; raw text has far fewer
_READ_OTHERWISE = (HARD_EOS, NEWLINE, WORD_START, "\0")


def check_segmenter(
    verifier: Verifier, config: Config, role: Role, found: Numbering, side: Side, how: Segmenter
) -> None:
    def explain(line: str) -> Cause:
        if marks := [mark for mark in _READ_OTHERWISE if mark in line]:
            cause = f"EOLE does not take {quote(marks[0])} for ordinary text."
            return Cause(str(config.path), cause, "Remove it from the corpus.")
        cause = f"{how.model or 'EOLE'} has other merges, or normalises otherwise."
        remedy = "Name the model that was exported with this vocabulary, or export again."
        general = Cause(config.place(*how.key), cause, remedy)
        return next(changed_since_export(how.model), general) if how.model else general

    if how.obstacle or how.transform == "onmt_tokenize":
        reason = how.obstacle or "onmt_tokenize needs pyonmttok"
        verifier.unchecked.append(f"how text is cut: {reason}.")
    elif how.transform == "sentencepiece" and how.model:
        processor = _processor(how.model)
        pieces = map(processor.id_to_piece, range(len(processor)))
        words = [p.strip(WORD_START) for p in pieces if p not in side.theirs and len(p) > 2]
        words = [word for word in words if word and not any(m in word for m in _READ_OTHERWISE)]
        verifier.compare_cutting(side, _sentencepiece(processor, side, config), explain, words)
    elif (how.transform or _is_word_level(side)) and not side.missing():
        theirs = as_vocabulary(found, how.model, tags_in(config, role))
        verifier.compare_cutting(side, encoder(theirs.backend, theirs.original_ids), explain)


def _processor(model: Path) -> sentencepiece.SentencePieceProcessor:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=read_bytes(model) or b"?")
    except RuntimeError:
        raise damaged(model, "it is no SentencePiece model", "Export it again.") from None


def _sentencepiece(
    processor: sentencepiece.SentencePieceProcessor, side: Side, config: Config
) -> Encode:
    """What EOLE's transform of that name does."""
    replaces = config.options("sentencepiece").get("replace_newline_sentinel", True)
    newline = "\n" if replaces else NEWLINE

    def pieces(line: str) -> Iterator[str]:
        for part in re.split(f"({HARD_EOS})", line.encode().strip().decode()):
            if part == HARD_EOS:
                yield part
            else:
                yield from processor.encode(part.replace(NEWLINE, newline), out_type=str)

    def encode(lines: list[str]) -> list[list[int]]:
        unknown = side.theirs[side.ours[UNK_ID]]
        return [[side.theirs.get(piece, unknown) for piece in pieces(line)] for line in lines]

    return encode


def _is_word_level(side: Side) -> bool:
    return isinstance(side.vocabulary.backend.model, models.WordLevel)


def check_uncut_corpora(verifier: Verifier, config: Config, role: Role, side: Side) -> None:
    """Without a tokenizing transform, a corpus has to come in pieces."""
    if _is_word_level(side):
        return
    if not config.corpora and set(config.transforms()).isdisjoint(TOKENIZERS):
        verifier.unchecked.append("how text is cut: the config has no tokenizing transform.")
    for corpus, keys in config.corpora.items():
        key, names = config.pipeline(corpus)
        if not set(names).isdisjoint(TOKENIZERS):
            continue
        words = _first_words(config.locate(getattr(keys, f"path_{role}") or ""))
        if sum(word in side.theirs for word in words) >= _PIECES_SHARE * len(words):
            verifier.unchecked.append(f"how {corpus} was cut: it has no tokenizing transform.")
        else:
            cause = "no transform cuts its text, so EOLE looks up whole words."
            remedy = to_write("transforms", ["sentencepiece", *names])
            what = f"the text of {corpus}, which starts with {quote(words[:3])}."
            verifier.differ(what, [Cause(config.place(*key), cause, remedy)])


def _first_words(path: Path) -> list[str]:
    """None of a corpus that is elsewhere, such as on the Hub."""
    try:
        lines = list(itertools.islice(read_lines(path), _SAMPLE_LINES))
    except MtvocabError:
        return []
    return [word for line in lines for word in line.split()]
