"""From word counts to a finished tokenizer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mtvocab.codec.splitter import Splitter
from mtvocab.core.backend import Merge
from mtvocab.core.pipeline import build_backend
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, warn
from mtvocab.settings import AUTO_TAGS, Settings, tags_for
from mtvocab.training.alphabet import Alphabet, count_characters
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.piece_counts import count_tokens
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
    corpora: Sequence[Corpus], balance: Balance, *, progress: bool
) -> dict[str, LanguageCounts]:
    return count_words(corpora, apart=balance.inputs_apart(corpora), progress=progress)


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
    auto = settings.language_tags == AUTO_TAGS
    settings = settings.resolved(language_tags=tags_for(languages)) if auto else settings.resolved()
    splitter = Splitter(settings)
    by_language, pieces = weighted_pieces(languages, settings, splitter, balance, progress=progress)
    learned = _learn_merges(pieces, settings, progress)
    vocabulary = learned.vocabulary()
    counts = count_tokens(by_language, vocabulary.backend, progress=progress)
    corpus = describe_corpus(languages, balance)
    return learned, replace(vocabulary, token_counts=counts, corpus=corpus)


def _learn_merges(pieces: Tally, settings: Settings, progress: bool) -> Learned:
    counts = count_characters(pieces)
    alphabet, size = Alphabet(counts, settings), int(counts.sum())
    base = [*settings.reserved_tokens, *map(alphabet.spell, alphabet.characters)]
    room = settings.vocab_size - len(base)
    if room < 0:
        raise TooSmall(settings.vocab_size, len(settings.reserved_tokens), len(alphabet.characters))
    merges, thinned = merge_pieces(
        pieces, alphabet, settings, characters=size, room=room, progress=progress
    )
    return Learned(settings, base, merges, thinned, math.ceil(size / UNIT))


def describe_corpus(languages: Mapping[str, LanguageCounts], balance: Balance) -> dict[str, Any]:
    corpus: dict[str, Any] = {name: counts.sizes() for name, counts in languages.items()}
    for name, weight in balance.language_weights(languages).items():
        own = {key: balance.weights[key] for key in languages[name].corpora}
        if weight != 1 or own:
            corpus[name] |= {"weight": round(weight, 2), "corpus_weights": own}
    return corpus
