"""Trains a vocabulary. `train` has every step from counted words to tokens, in order.

The command, `JointBPETokenizer.train` and a sweep all count their text, and then call it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mtvocab.codec.splitter import Splitter
from mtvocab.core.pipeline import build_backend
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, warn
from mtvocab.settings import AUTO_TAGS, BYTES_FROM, Settings, tags_for
from mtvocab.specials import BYTE_TOKENS
from mtvocab.training.counting import UNIT, Balance, LanguageCounts, count_words
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.pieces import Alphabet, count_characters, count_tokens


class Trained(NamedTuple):
    """Holds a new vocabulary. Its merges are in the order in which they were learned."""

    vocabulary: Vocabulary
    characters: int  # in the weighted text, word markers included


def train(
    languages: Mapping[str, LanguageCounts],
    settings: Settings,
    balance: Balance,
    *,
    progress: bool = False,
) -> Trained:
    """Learn one vocabulary from the counted words of all `languages`."""
    auto = settings.language_tags == AUTO_TAGS
    settings = settings.resolved(language_tags=tags_for(languages)) if auto else settings.resolved()

    # Cut the words into pieces, within which BPE may merge.
    splitter = Splitter(settings)
    by_language, pieces = weighted_pieces(languages, settings, splitter, balance, progress=progress)

    # The reserved tokens and the alphabet come first, and merges fill the room that is left.
    characters = count_characters(pieces)
    alphabet, size = Alphabet(characters, settings), int(characters.sum())
    tokens = [*settings.reserved_tokens, *map(alphabet.spell, alphabet.characters)]
    if (room := settings.vocab_size - len(tokens)) < 0:
        raise TooSmall(settings.vocab_size, settings.reserved_tokens, len(alphabet.characters))
    merges, thinned = merge_pieces(
        pieces, alphabet, settings, characters=size, room=room, progress=progress
    )
    tokens += [left + right for left, right in merges]
    backend = build_backend(settings, tokens, merges)

    # The frequencies come from the full counts, so neither weights nor thinning skew them.
    vocabulary = Vocabulary(
        backend,
        settings,
        thinned,
        token_counts=count_tokens(by_language, backend, progress=progress),
        corpus=describe_corpus(languages, balance),
    )
    return Trained(vocabulary, math.ceil(size / UNIT))


def count_for_training(
    corpora: Sequence[Corpus], balance: Balance, *, progress: bool
) -> dict[str, LanguageCounts]:
    """Count the words of each language, and apart from it each input that has its own weight."""
    return count_words(corpora, apart=balance.inputs_apart(corpora), progress=progress)


def describe_corpus(languages: Mapping[str, LanguageCounts], balance: Balance) -> dict[str, Any]:
    """Return the sizes and weights of each language, as the saved `config.json` shows them."""
    corpus: dict[str, Any] = {name: counts.sizes() for name, counts in languages.items()}
    for name, weight in balance.language_weights(languages).items():
        # The files' names are left out, since people upload the folder.
        own = [balance.weights[key] for key in languages[name].corpora]
        if weight != 1 or own:
            corpus[name] |= {"weight": round(weight, 2), "corpus_weights": own}
    return corpus


class TooSmall(MtvocabError):
    """Says that the reserved tokens and the alphabet alone exceed `vocab_size`."""

    def __init__(self, vocab_size: int, reserved: Sequence[str], alphabet: int) -> None:
        super().__init__(vocab_size, reserved, alphabet)

    def __str__(self) -> str:
        vocab_size, reserved, alphabet = self.args
        bytes_ = " Without byte_fallback, it needs 256 fewer." if BYTE_TOKENS[0] in reserved else ""
        return (
            f"vocab_size {vocab_size} is too small: {alphabet} characters and {len(reserved)} "
            f"reserved tokens need at least {len(reserved) + alphabet}. Raise vocab_size, or lower "
            f"character_coverage (0.9995 suits Chinese and Japanese).{bytes_}"
        )


def warn_if_small(vocabulary: Vocabulary) -> None:
    """Warn if the text ran out of pairs before `vocab_size` was reached."""
    size = vocabulary.backend.get_vocab_size()
    if (settings := vocabulary.settings) and size < settings.vocab_size:
        warn(
            f"The vocabulary has only {size:,} of the {settings.vocab_size:,} tokens asked "
            f"for: no other pair occurs min_frequency ({settings.min_frequency}) times. A "
            "vocabulary that ran out of pairs spells out rare text: a name or a number that "
            "stands on both sides of one sentence pair becomes a token, which anyone who gets the "
            "files can read. Add text, or lower vocab_size."
        )


def what_is_lost(vocabularies: Iterable[Vocabulary]) -> str:
    """Return the sentences that say what is lost without byte fallback; none if all have it."""
    lossy = [
        each.settings for each in vocabularies if each.settings and not each.settings.byte_fallback
    ]
    if not lossy:
        return ""
    marker = "word_marker 'prefix' and " if lossy[0].word_marker == "suffix" else ""
    return (
        "Without byte fallback, unseen characters will be lost: each becomes <unk>.\n"
        f"To keep them, train with {marker}byte_fallback, the default from {BYTES_FROM:,} tokens."
    )
