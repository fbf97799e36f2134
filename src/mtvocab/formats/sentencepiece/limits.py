"""The kinds of text that no SentencePiece model can cut as a tokenizer of ours does."""

import re

from tokenizers import Tokenizer

from mtvocab.core.backend import any_of, tags_of
from mtvocab.formats.agreement import Limit
from mtvocab.specials import UNK_ID, WORD_START

MARKER_IN_TEXT = Limit(
    f"text that holds {WORD_START!r}",
    "SentencePiece does not tell it from its own word marker as mtvocab does",
    lambda line: WORD_START in line,
)
NUL_IN_TEXT = Limit(
    "text that holds the NUL character",
    "no piece of SentencePiece can hold it",
    lambda line: "\0" in line,
)


def sentencepiece_limits(backend: Tokenizer, *, fuses_unknowns: bool) -> list[Limit]:
    """Return the limits of a model that stands for `backend`.

    `fuses_unknowns` is true of a model that lacks some characters and has no byte fallback.
    """
    limits = [MARKER_IN_TEXT, NUL_IN_TEXT]
    if tags := tags_of(backend).values():
        touching = re.compile(rf"\S{any_of(tags)}|{any_of(tags)}\S")
        limits.append(
            Limit(
                "a language tag that touches other text",
                "SentencePiece finds a tag by other rules than mtvocab",
                lambda line: bool(touching.search(line)),
            )
        )
    if fuses_unknowns:
        limits.append(
            Limit(
                "text with unknown characters",
                "SentencePiece gives a run of them one <unk>, and mtvocab one for each",
                lambda line: UNK_ID in backend.encode(line, add_special_tokens=False).ids,
            )
        )
    return limits
