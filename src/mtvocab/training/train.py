"""Turns word counts into a finished vocabulary, and warns of likely mistakes."""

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
from mtvocab.settings import AUTO_TAGS, Settings, tags_for, warn_of_listed_symbols
from mtvocab.training.alphabet import Alphabet, count_characters
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.piece_counts import count_tokens
from mtvocab.training.tally import Tally
from mtvocab.training.thinning import UNIT

_SMALL = 0.9  # a vocabulary that falls below this share of `vocab_size` gets a warning
_LINES_WITH_SPACES = 0.01  # so does a language with Unicode spaces in over this share of its lines
_WORDS_PER_LINE = 20  # assumed for a table of counts, which has no lines


class TooSmall(MtvocabError):
    """Says that the reserved tokens and the alphabet alone exceed `vocab_size`."""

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
    """Count the words of each language, and apart from it each input that has its own weight."""
    return count_words(corpora, apart=balance.inputs_apart(corpora), progress=progress)


@dataclass(frozen=True)
class Learned:
    """Holds merges in the order they were learned, so that any prefix is a smaller vocabulary."""

    settings: Settings
    base: list[str]  # the reserved tokens and the alphabet
    merges: list[Merge]
    thinned: bool
    characters: int  # in the weighted text, word markers included

    def vocabulary(self) -> Vocabulary:
        """Build the vocabulary that has all the merges."""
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
    warn_of_listed_symbols(settings.symbols)
    _, vocabulary = learn(languages, settings, balance, progress=progress)
    warn_of_lost_spaces(languages, settings)
    return vocabulary


def warn_of_lost_spaces(languages: Mapping[str, LanguageCounts], settings: Settings) -> None:
    """Warn of each language in which many lines hold a space that decoding will not give back."""
    if settings.keep_unicode_spaces:
        return
    amounts = []
    for name, counts in languages.items():
        if counts.sentences == counts.lines_read:
            if counts.lines_with_spaces > _LINES_WITH_SPACES * counts.lines_read:
                share = counts.lines_with_spaces / counts.lines_read
                amounts.append(f"{share:.1%} of the lines of {name!r}")
        else:  # counted elsewhere, so each word with such a space is taken for a line with one
            lines = counts.sentences or (counts.sizes()["words"] or 0) / _WORDS_PER_LINE
            if (words := counts.words_with_spaces()) > _LINES_WITH_SPACES * lines:
                amounts.append(f"{words:,} words of {name!r}")
    if amounts:
        form = " and unicode_form 'nfc'" if settings.unicode_form == "nfkc" else ""
        warn(
            f"{', '.join(amounts)} hold a no-break, thin or other Unicode space, which will be "
            f"decoded as a plain space. To keep such spaces, train with keep_unicode_spaces{form} "
            "(--keep-unicode-spaces)."
        )


def warn_if_small(vocabulary: Vocabulary) -> None:
    """Warn if the text gave far fewer tokens than `vocab_size` asked for."""
    size = vocabulary.backend.get_vocab_size()
    if (settings := vocabulary.settings) and size < _SMALL * settings.vocab_size:
        warn(
            f"The vocabulary has only {size:,} of the {settings.vocab_size:,} tokens asked "
            f"for: no other pair occurs min_frequency ({settings.min_frequency}) times. "
            "Add text, or lower vocab_size."
        )


def learn(
    languages: Mapping[str, LanguageCounts], settings: Settings, balance: Balance, *, progress: bool
) -> tuple[Learned, Vocabulary]:
    """Learn the merges. Return them, and the vocabulary with its frequencies in each language."""
    auto = settings.language_tags == AUTO_TAGS
    settings = settings.resolved(language_tags=tags_for(languages)) if auto else settings.resolved()
    splitter = Splitter(settings)
    by_language, pieces = weighted_pieces(languages, settings, splitter, balance, progress=progress)
    learned = _learn_from_pieces(pieces, settings, progress)
    vocabulary = learned.vocabulary()
    counts = count_tokens(by_language, vocabulary.backend, progress=progress)
    corpus = describe_corpus(languages, balance)
    return learned, replace(vocabulary, token_counts=counts, corpus=corpus)


def _learn_from_pieces(pieces: Tally, settings: Settings, progress: bool) -> Learned:
    """Choose the alphabet, and fill the rest of `vocab_size` with merges."""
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
    """Return the sizes and weights of each language, as the saved `config.json` shows them."""
    corpus: dict[str, Any] = {name: counts.sizes() for name, counts in languages.items()}
    for name, weight in balance.language_weights(languages).items():
        own = {key: balance.weights[key] for key in languages[name].corpora}
        if weight != 1 or own:
            corpus[name] |= {"weight": round(weight, 2), "corpus_weights": own}
    return corpus
