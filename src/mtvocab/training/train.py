"""From word counts to a finished tokenizer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from mtvocab._support.arrays import WordCounts
from mtvocab._support.progress import progress_bar
from mtvocab.core.backend import Merge
from mtvocab.core.pipeline import build_backend
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, warn
from mtvocab.settings import Settings
from mtvocab.training import tally, thinning
from mtvocab.training.alphabet import Alphabet, count_symbols
from mtvocab.training.balance import Balance
from mtvocab.training.bpe import learn_merges
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.piece_counts import PieceCounts
from mtvocab.training.tally import Tally
from mtvocab.training.thinning import UNIT


class TooSmall(MtvocabError):
    """The reserved tokens and the alphabet alone exceed `vocab_size`."""

    def __init__(self, vocab_size: int, reserved: int, alphabet: int) -> None:
        super().__init__(vocab_size, reserved, alphabet)

    def __str__(self) -> str:
        vocab_size, reserved, alphabet = self.args
        return (
            f"vocab_size {vocab_size} is too small: {alphabet} characters and {reserved} reserved "
            f"tokens need at least {reserved + alphabet}. Raise vocab_size, or lower "
            "character_coverage (0.9995 suits Chinese and Japanese)."
        )


def count_for_training(
    sources: Sequence[Corpus], balance: Balance, *, progress: bool
) -> dict[str, LanguageCounts]:
    languages = [language for source in sources for language in source.languages]
    apart = balance.corpora(languages, [source.name for source in sources])
    return count_words(sources, apart=apart, progress=progress)


@dataclass(frozen=True)
class Learned:
    """Merges in the order they were learned, so that any prefix is a smaller vocabulary."""

    settings: Settings
    base: list[str]  # the reserved tokens and the alphabet
    merges: list[Merge]
    thinned: bool
    characters: int  # in the weighted text, word markers included

    def vocabulary(self) -> Vocabulary:
        tokens = [*self.base, *(left + right for left, right in self.merges)]
        backend = build_backend(self.settings, tokens, self.merges)
        return Vocabulary(backend, self.settings, self.thinned)


def train(
    languages: Mapping[str, LanguageCounts],
    settings: Settings,
    balance: Balance,
    *,
    progress: bool = False,
) -> Vocabulary:
    """Learn one vocabulary from all of `languages`."""
    return learn(languages, settings, balance, progress=progress)[1]


def warn_if_small(vocabulary: Vocabulary) -> None:
    size = vocabulary.backend.get_vocab_size()
    if (settings := vocabulary.settings) and size < 0.9 * settings.vocab_size:
        warn(
            f"The vocabulary has only {size:,} of the {settings.vocab_size:,} tokens asked "
            f"for: no other pair occurs min_frequency ({settings.min_frequency}) times. "
            "Add text, or lower vocab_size."
        )


def learn(
    languages: Mapping[str, LanguageCounts], settings: Settings, balance: Balance, *, progress: bool
) -> tuple[Learned, Vocabulary]:
    """The merges, and the vocabulary with its frequencies in each language."""
    settings = settings.resolved()
    by_language, weighted = {}, Tally()
    with progress_bar(
        "Splitting words", total=len(languages), unit=" languages", show=progress
    ) as bar:
        for name, language in languages.items():
            by_language[name] = PieceCounts(language.words, settings)
            bar.update()
        for name, corpus, multiplier in balance.multipliers(languages):
            pieces = (
                PieceCounts(languages[name].corpora[corpus], settings)
                if corpus
                else by_language[name]
            )
            for part in pieces.for_training():
                weighted.add(WordCounts(part.words, part.counts * multiplier))

    learned = _learn_merges(weighted, settings, progress)
    vocabulary, token_counts = learned.vocabulary(), {}
    with progress_bar(
        "Counting tokens", total=len(languages), unit=" languages", show=progress
    ) as bar:
        for name, pieces in by_language.items():
            token_counts[name] = pieces.token_counts(vocabulary.backend)
            bar.update()
    return learned, replace(
        vocabulary, token_counts=token_counts, corpus=_describe(languages, balance)
    )


def _learn_merges(pieces: Tally, settings: Settings, progress: bool) -> Learned:
    symbol_counts = count_symbols(pieces)
    alphabet = Alphabet(symbol_counts, settings)
    base = [*settings.reserved_tokens, *map(alphabet.spell, alphabet.characters)]
    room = settings.vocab_size - len(base)
    if room < 0:
        raise TooSmall(settings.vocab_size, len(settings.reserved_tokens), len(alphabet.characters))

    def merge(step: int, min_frequency: int, keep: int = 0) -> list[Merge]:
        stream = thinning.thin(pieces, step, keep=keep)
        pa.default_memory_pool().release_unused()
        return learn_merges(
            stream, alphabet, most=room, min_frequency=min_frequency, progress=progress
        )

    wanted, characters = settings.min_frequency, int(symbol_counts.sum())
    step = UNIT if settings.exact else thinning.choose_step(pieces, characters, settings.vocab_size)
    if step == UNIT:
        merges = merge(step, wanted)
    else:
        # A thinned count is an estimate, so trust it only well clear of the user's threshold.
        merges = merge(step, max(2, min(wanted, math.ceil(2 * wanted * UNIT / step))))
        if len(merges) < room:
            # The threshold decides the size. A pair reaches it in this stream if, and only if,
            # it does in the text.
            step = max(UNIT, step // 4)
            merges = merge(step, wanted, keep=max(wanted, 1))
        if pieces.on_disk:
            warn(
                f"The text has over {tally.MAX_WORDS_IN_MEMORY:,} distinct words (or "
                f"{tally.MAX_BYTES_IN_MEMORY >> 20} MiB of them), so they were counted on disk. "
                "Thinning pruned the rarest before merging; the alphabet and the token "
                "frequencies still come from all of them."
            )
    return Learned(settings, base, merges, step > UNIT, math.ceil(characters / UNIT))


def _describe(
    languages: Mapping[str, LanguageCounts], balance: Balance
) -> dict[str, dict[str, Any]]:
    corpus: dict[str, dict[str, Any]] = {
        name: language.sizes() for name, language in languages.items()
    }
    for name, weight in balance.language_weights(languages).items():
        own = {key: balance.weights[key] for key in languages[name].corpora}
        if weight != 1 or own:
            corpus[name] |= {"weight": round(weight, 2), "corpus_weights": own}
    return corpus
