"""What the importers share: the rows of a vocabulary file on their way to becoming our tokens."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Regex, pre_tokenizers

from mtvocab.core.backend import Merge
from mtvocab.errors import MtvocabError
from mtvocab.specials import ESCAPE, SPECIAL_TOKENS, WORD_END

SPECIAL_NAMES = "(?:" + "|".join(token[1:] for token in SPECIAL_TOKENS) + ")"  # all but the "<"


def numbered(rows: Iterable[str], needed: Iterable[str] = ()) -> list[str]:
    """The specials, then the rows in their order, then the `needed` pieces that the rows lack.

    A row that is spelled like a special, but is none, keeps its place under another spelling.

    >>> numbered(["a", "ab"], needed=["a", "b", "ab"])[4:]
    ['a', 'ab', 'b']
    """
    tokens = dict.fromkeys(SPECIAL_TOKENS)
    for row in rows:
        while row in tokens:
            row = ESCAPE + row.removeprefix("<")
        tokens[row] = None
    return list(tokens | dict.fromkeys(needed))


def pieces_in(merges: Iterable[Merge]) -> list[str]:
    return [piece for left, right in merges for piece in (left, right, left + right)]


def every_split(pieces: Sequence[str], length: Callable[[str], int] = len) -> list[Merge]:
    """Merges for pieces in rank order. Of a piece's splits, BPE only ever meets the learned one.

    >>> every_split(["ab", "bc", "abc", "a", "b", "c"])
    [('a', 'b'), ('b', 'c'), ('a', 'bc'), ('ab', 'c')]
    """
    known = set(pieces)
    splits = ((p[:cut], p[cut:]) for p in pieces for cut in range(1, length(p)))
    return [split for split in splits if known.issuperset(split)]


def cut_specials() -> Any:
    """A pre-tokenizer for models that look whole strings up, so that typed `<eos>` stays text."""
    return pre_tokenizers.Split(Regex(f"<(?={SPECIAL_NAMES})"), "merged_with_previous")


def require_fit(rows: Sequence[str], pieces: Collection[str], model: Path) -> None:
    """Refuse a subword model that cannot have produced most of the rows."""
    subwords = [row for row in rows if len(row.removesuffix(WORD_END)) > 1]
    strangers = [row for row in subwords if row not in pieces]
    if len(strangers) > 2 + 0.02 * len(subwords):  # other transforms add a few tokens
        raise MtvocabError(
            f"{model}: is not the model of this vocabulary: it cannot produce {len(strangers):,} "
            f"of {len(subwords):,} subwords, such as {strangers[:3]}. "
            "Give the subword model that the EOLE config names."
        )
