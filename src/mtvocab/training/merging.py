"""Turns counted words into merges, for a new vocabulary and for one that grows."""

import math
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import WordCounts
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.codec.splitter import AnySplitter
from mtvocab.core.backend import Merge
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings
from mtvocab.specials import WORD_END, WORD_START
from mtvocab.training import thinning
from mtvocab.training.balance import Balance
from mtvocab.training.bpe import TrainerAlphabet, learn_merges
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.piece_counts import PieceCounts
from mtvocab.training.tally import Tally
from mtvocab.training.thinning import UNIT

MAX_WEIGHTED_BYTES = 2**62 // UNIT  # so that no sum overflows


def weighted_pieces(
    languages: Mapping[str, LanguageCounts],
    settings: Settings,
    splitter: AnySplitter,
    balance: Balance,
    *,
    progress: bool,
) -> tuple[dict[str, PieceCounts], Tally]:
    """Return the pieces of each language, and their balanced sum, counted in hundredths."""
    by_language, weighted, size = {}, Tally(), 0.0
    with progress_bar("Splitting", total=len(languages), unit=" languages", show=progress) as bar:
        words = [counts.words for counts in languages.values()]
        # A large language keeps the threads busy alone, and two at once would double the memory.
        mapped = map if any(each.on_disk for each in words) else map_ahead
        split = mapped(lambda each: PieceCounts(each, settings, splitter), words)
        for name, pieces in zip(languages, split, strict=True):
            by_language[name] = pieces
            bar.update()
        for name, corpus, multiplier in balance.multipliers(languages):
            pieces = by_language[name]
            if corpus:
                pieces = PieceCounts(languages[name].corpora[corpus], settings, splitter)
            for words, times in pieces.for_training():
                lengths = pc.binary_length(words).to_numpy()
                size += float((lengths * times.astype(float)).sum()) * max(multiplier, 0) / UNIT
                weighted.add(WordCounts(words, times * multiplier))
    if size > MAX_WEIGHTED_BYTES:
        raise MtvocabError(
            f"The counts, with their weights, stand for {size:.1e} bytes of text, and the limit is "
            f"{MAX_WEIGHTED_BYTES:.1e}. Divide them all by one number: only their ratios matter."
        )
    return by_language, weighted


def merge_pieces(
    pieces: Tally,
    alphabet: TrainerAlphabet,
    settings: Settings,
    *,
    characters: int,
    room: int,
    known: Collection[str] = (),
    progress: bool,
) -> tuple[list[Merge], bool]:
    """Return up to `room` merges that make no `known` token, and whether counts were thinned.

    `characters` is the size of `pieces`, in hundredths.
    """

    def merge(step: int, min_frequency: int, keep: int = 0) -> list[Merge]:
        stream = thinning.thin(pieces, step, keep=keep)
        pa.default_memory_pool().release_unused()
        # The trainer's limit counts the prefix marker, so it lets through some that are too long.
        limit = settings.max_token_length
        longest = limit + 1 if limit and settings.word_marker == "prefix" else limit
        asked = 2 * room if limit else room
        while True:
            merges = learn_merges(stream, alphabet, asked, min_frequency, longest, progress)
            usable = _usable(merges, limit, known) if limit or known else merges
            if len(usable) >= room or len(merges) < asked:
                return usable[:room]
            asked *= 2

    wanted = settings.min_frequency
    step = UNIT if settings.exact else thinning.choose_step(pieces, characters, settings.vocab_size)
    if step == UNIT:
        return merge(step, wanted), False

    # A thinned count is an estimate, so trust it only well clear of the user's threshold.
    merges = merge(step, max(2, min(wanted, math.ceil(2 * wanted * UNIT / step))))
    if len(merges) < room:
        # The threshold decides the size. A pair reaches it in this stream if, and only if, it
        # does in the text.
        step = max(UNIT, step // 4)
        merges = merge(step, wanted, keep=max(wanted, 1))
    return merges, step > UNIT


def _usable(merges: list[Merge], longest: int | None, known: Collection[str]) -> list[Merge]:
    """Leave out the merges whose token is too long or exists, and those that build on them.

    >>> _usable([("▁", "a"), ("▁a", "b"), ("b", "c"), ("bc", "d"), ("c", "d")], 2, known={"cd"})
    [('▁', 'a'), ('▁a', 'b'), ('b', 'c')]
    """
    usable, made, refused = [], set(known), set[str]()
    for merge in merges:
        token = "".join(merge)
        length = len(token.removeprefix(WORD_START).removesuffix(WORD_END))
        if token in made or (longest and length > longest) or not refused.isdisjoint(merge):
            refused.add(token)
        else:
            made.add(token)
            usable.append(merge)
    return usable
