"""Shrinking keeps what the language needs, and not only what the sample has."""

import functools

import pytest

from mtvocab import token_changes
from support import PIPELINES, sample, trained

RUSSIAN = ["Собака бежит по зелёному лугу.", "Две женщины сидят на скамейке в парке."] * 40


@functools.cache
def three_languages(pipeline="default"):
    texts = {"de": sample("de"), "en": sample("en"), "ru": RUSSIAN}
    return trained(texts, 1200, **PIPELINES[pipeline])


def same_cuts(old, new, lines):
    return sum(old.tokenize(line) == new.tokenize(line) for line in lines)


@pytest.mark.filterwarnings("ignore:By the saved frequencies")
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_any_text_in_the_scripts_is_cut_as_before(pipeline):
    old, unseen = three_languages(pipeline), sample("de") + sample("en", "val")
    new = old.shrink(sample("en")[:5], verbose=False)
    assert same_cuts(old, new, unseen) == len(unseen)
    dropped = token_changes(old, new).dropped
    assert len(dropped) > 20
    assert all(any("а" <= char <= "я" for char in token.lower()) for token in dropped)


@pytest.mark.filterwarnings("ignore:By the saved frequencies")
def test_a_stray_word_keeps_its_tokens_but_not_its_script():
    old, stray = three_languages(), [*sample("en"), "A sign says парке."]
    new = old.shrink(stray, verbose=False)
    assert (same_cuts(old, new, stray), same_cuts(old, new, RUSSIAN)) == (len(stray), 0)
    small_language = old.shrink({"en": sample("en"), "ru": ["парке"]}, verbose=False)
    assert len(small_language) == len(old)


@pytest.mark.filterwarnings("ignore:By the saved frequencies")
def test_a_size_is_filled_with_the_tokens_of_the_language():
    old, given, unseen = three_languages(), sample("en")[:40], sample("en")[40:]
    size = len(old.shrink(given, only_used=True, verbose=False)) + 250
    likely = old.shrink(given, size, verbose=False)
    by_rank = old.shrink(given, size, only_used=True, verbose=False)
    assert (len(likely), same_cuts(old, likely, given)) == (size, len(given))
    assert same_cuts(old, likely, unseen) > 1.2 * same_cuts(old, by_rank, unseen)
