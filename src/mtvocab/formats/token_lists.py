"""Makes our tokens and merges of another program's, and recognises its specials and tags."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Regex, pre_tokenizers

from mtvocab.core.backend import Merge, any_of
from mtvocab.corpus.corpora import LANGUAGE_CODE
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.settings import MAX_VOCAB_SIZE
from mtvocab.specials import ESCAPE, SPECIAL_TOKENS, WORD_END

SPECIAL_NAMES = "(?:" + "|".join(token[1:] for token in SPECIAL_TOKENS) + ")"  # all but the "<"

# How others spell padding, unknown, start and end, in any case.
SPELLINGS = (
    ("<pad>", "[pad]", "<blank>"),
    ("<unk>", "[unk]"),
    ("<bos>", "[bos]", "<s>", "<sos>", "[sos]", "[cls]", "<start>", "[start]"),
    ("<eos>", "[eos]", "</s>", "[sep]", "<end>", "[end]"),
)

_CODE = f"(?:{LANGUAGE_CODE}|[a-z]{{3}})"  # between brackets, three letters are no word
_BRACKETED_TAG = re.compile(rf"<2{_CODE}>|>>[\w-]+<<|__{_CODE}__")

# A vocabulary may have this many rows that its subword model cannot give, because a toolkit's
# other steps add a few tokens.
_STRAY_ROWS, _STRAY_SHARE = 2, 0.02


def is_language_tag(token: str, *, bare_too: bool = False) -> bool:
    """Say whether a token is spelled as multilingual models spell their language tags.

    A code without brackets could be a word, so it counts only with `bare_too`.

    >>> [is_language_tag(token) for token in ("<2de>", ">>zh-CN<<", "__en__", "<b>", "eng_Latn")]
    [True, True, True, False, False]
    """
    is_bare = "_" in token and re.fullmatch(LANGUAGE_CODE, token)  # as NLLB's and mBART's are
    return bool(_BRACKETED_TAG.fullmatch(token) or (bare_too and is_bare))


def find_specials(ids: Mapping[str, int]) -> list[str | None]:
    """Return the first token that is spelled like each of our four specials.

    >>> find_specials({"</s>": 0, "[UNK]": 1, "the": 2, "<eos>": 3})
    [None, '[UNK]', None, '</s>']
    """
    bracketed = sorted((t for t in ids if t.startswith(("<", "["))), key=ids.__getitem__)
    return [next((t for t in bracketed if t.lower() in names), None) for names in SPELLINGS]


def numbered(rows: Iterable[str], needed: Iterable[str] = ()) -> list[str]:
    """Return the specials, then the rows in their order, then the `needed` pieces that they lack.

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


def with_joiner(token: str, joiner: str) -> str:
    """Spell a token as subword-nmt does, which marks the pieces whose word goes on.

    >>> with_joiner("Hun", "@@"), with_joiner("d</w>", "@@")
    ('Hun@@', 'd')
    """
    return token.removesuffix(WORD_END) if token.endswith(WORD_END) else token + joiner


def pieces_in(merges: Iterable[Merge]) -> list[str]:
    """Return every piece that the merges use or make, in their order."""
    return [piece for left, right in merges for piece in (left, right, left + right)]


def every_split(pieces: Sequence[str], length: Callable[[str], int] = len) -> list[Merge]:
    """Return merges for `pieces`, which are in rank order: every way to make each from two others.

    Of a piece's splits, BPE only ever meets the one that was learned.

    >>> every_split(["ab", "bc", "abc", "a", "b", "c"])
    [('a', 'b'), ('b', 'c'), ('a', 'bc'), ('ab', 'c')]
    """
    known = set(pieces)
    splits = ((p[:cut], p[cut:]) for p in pieces for cut in range(1, length(p)))
    return [split for split in splits if known.issuperset(split)]


def without_special_merges(
    merges: list[Merge], specials: Iterable[str], prefix: str = ""
) -> list[Merge]:
    """Drop the merges by which typed text would become a special token.

    `prefix` marks the pieces that continue a word, if the model has such a mark.
    """
    reserved = {*specials, *SPECIAL_TOKENS}
    return [
        (left, right)
        for left, right in merges
        if reserved.isdisjoint((left, right, left + right.removeprefix(prefix)))
    ]


def cut_specials(*, bytes_too: bool = False, controls: Collection[str] = ()) -> Any:
    """Build a pre-tokenizer that cuts the `<` off a typed `<eos>`, so that it stays text.

    A model that looks whole strings up needs it. `controls` are more tokens that no text may give.
    """
    names = f"{SPECIAL_NAMES}|0x[0-9A-F]{{2}}>" if bytes_too else SPECIAL_NAMES
    pattern = f"<(?={names})|(?={any_of(controls)})." if controls else f"<(?={names})"
    return pre_tokenizers.Split(Regex(pattern), "merged_with_previous")


def require_own_model(rows: Sequence[str], pieces: Collection[str], model: Path) -> None:
    """Refuse a subword model that cannot have produced most of the rows."""
    subwords = [row for row in rows if len(row.removesuffix(WORD_END)) > 1]
    strangers = [row for row in subwords if row not in pieces]
    if len(strangers) > _STRAY_ROWS + _STRAY_SHARE * len(subwords):
        raise MtvocabError(
            f"{model}: is not the model of this vocabulary: it cannot produce {len(strangers):,} "
            f"of {len(subwords):,} subwords, such as {strangers[:3]}. "
            "Give the subword model that cut the text from which the vocabulary was made."
        )


def require_distinct_ids(ids: Mapping[str, int], path: Path) -> None:
    """Refuse a file in which two tokens share an ID, or an ID is negative or too large."""
    for id_, times in Counter(ids.values()).items():
        if times > 1 or not 0 <= id_ < MAX_VOCAB_SIZE:
            tokens = [token for token, other in ids.items() if other == id_]
            raise damaged(path, f"the ID {id_} of {quote(tokens)} is repeated or out of range")
