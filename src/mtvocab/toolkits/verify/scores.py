"""Finds the pieces that a SentencePiece model prefers otherwise than our tokenizer does.

Two merges in another order show only in a word where they compete, which ordinary probe lines may
lack. So such words are made up here.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from mtvocab.core.backend import merged_tokens, tokens_of
from mtvocab.core.subwords import NEVER, is_unigram, scores_of
from mtvocab.formats.probes import word_of
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.writing import Piece
from mtvocab.toolkits.verify.findings import Cutter
from mtvocab.toolkits.verify.sides import Side

_MOST_PROBED = 6  # of the pieces that are out of place; each is joined with every token
_ROUNDING = 1e-6  # SentencePiece keeps scores in single precision


def with_scores_checked(cutter: Cutter, model: SentencePieceModel, side: Side) -> Cutter:
    """Return `cutter` as it is if the scores of `model` cut as our tokenizer does.

    Otherwise it gets probes for the pieces that are out of place, and a doubt in case none shows.
    """
    misplaced = _misplaced_pieces(model, side)
    if not misplaced:
        return cutter
    doubt = f"its SentencePiece model ranks {misplaced[0]!r} otherwise, which may show on some."
    probes = _overlaps(misplaced[:_MOST_PROBED], side.ours)
    return cutter._replace(probes=[*cutter.probes, *probes], doubt=doubt)


def _misplaced_pieces(model: SentencePieceModel, side: Side) -> list[str]:
    """Return the pieces of our learned tokens that have another score, rank or type in `model`."""
    backend = side.vocabulary.backend
    spelled = dict(zip(tokens_of(backend), side.ours, strict=True))
    if is_unigram(backend):
        ours = {spelled[t]: score for t, score in scores_of(backend).items() if NEVER < score < 0}
    else:
        ours = dict.fromkeys((spelled[token] for token in merged_tokens(backend).values()), 0.0)
    rows = (model.proto.pieces[id_] for id_ in model.processor.piece_to_id(list(ours)))
    listed = {piece: row for piece, row in zip(ours, rows, strict=True) if row.piece == piece}
    theirs = {piece: row.score for piece, row in listed.items() if row.type == Piece.NORMAL}
    if is_unigram(backend):
        wrong = [p for p in theirs if not math.isclose(ours[p], theirs[p], rel_tol=_ROUNDING)]
    else:  # BPE merges the pair with the highest score first
        pairs = itertools.pairwise(theirs)
        wrong = [piece for pair in pairs if theirs[pair[0]] < theirs[pair[1]] for piece in pair]
    return [*wrong, *(piece for piece in listed if piece not in theirs)]


def _overlaps(pieces: Sequence[str], tokens: Sequence[str]) -> Iterator[str]:
    """Yield the words in which one of `pieces` and one of `tokens` compete for a character.

    >>> list(_overlaps(["ab"], ["bc", "▁xa", "de"]))
    ['abc', 'xab']
    """
    for piece, token in itertools.product(pieces, tokens):
        for left, right in ((piece, token), (token, piece)):
            shared = (n for n in range(1, len(right)) if left.endswith(right[:n]))
            yield from (word_of(left + right[n:]) for n in shared)
