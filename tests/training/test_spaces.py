"""The setting `keep_unicode_spaces`, and the warning that names it."""

import functools
import re
import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from mtvocab import JointBPETokenizer, MtvocabError, TranslationTokenizer
from mtvocab.codec.bulk import BulkEncoder, words_are_independent
from mtvocab.core.pipeline import build_backend, recognise
from mtvocab.settings import TextSettings
from mtvocab.specials import SPECIAL_TOKENS, UNICODE_WHITESPACE
from support import (
    NTREX_LANGUAGES,
    ROOT,
    bare,
    ntrex,
    sample,
    shared,
    succeed,
    trained,
    write,
)

FRENCH = ["Oui\xa0! C'est 10\u202f% de «\xa0tout\xa0».", "\u3000山\u3000川 \u2009 a\u2028b\x85"] * 3
SETTINGS = {
    "default": {},
    "suffix": {"word_marker": "suffix", "lowercase": True},
    "whole-words": {"split_punctuation": False, "symbols": ["<b>"], "language_tags": ["<2de>"]},
    "digits": {"split_punctuation": False, "split_digits": True, "byte_fallback": True},
}


@functools.cache
def keeping(name="default"):
    return trained(sample("de")[:50] + FRENCH, 900, keep_unicode_spaces=True, **SETTINGS[name])


def tidied(line):
    """Runs of ASCII whitespace as one space, in NFC."""
    return " ".join(re.findall(r"[^ \t\n\v\f\r]+", unicodedata.normalize("NFC", line)))


def test_every_line_of_nine_languages_comes_back(tmp_path):
    files = [f"{name}={shared(f'ntrex/news.{name}')}" for name in NTREX_LANGUAGES]
    settings = ("--keep-unicode-spaces", "--byte-fallback", "--character-coverage", 0.99)
    trained_by = succeed(
        "train", "--lang", *files, *settings, "--vocab-size", 4000, "--out", tmp_path
    )
    assert "no-break" not in trained_by.err
    lines = [line for name in NTREX_LANGUAGES for line in ntrex(name)]
    expected = list(map(tidied, lines))
    assert sum("\xa0" in line for line in expected) > 1000

    tok, stock = JointBPETokenizer.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    ids = bare(tok, lines)
    assert tok.batch_decode(ids) == expected
    assert stock.batch_decode(stock(lines)["input_ids"], skip_special_tokens=True) == expected
    encoded = succeed("encode", tmp_path, stdin="\n".join(lines)).out
    assert [list(map(int, row.split())) for row in encoded.splitlines()] == ids
    assert succeed("decode", tmp_path, stdin=encoded).out.split("\n")[:-1] == expected


@pytest.mark.parametrize("name", SETTINGS)
def test_the_spaces_are_merged_and_come_back_with_dropout_too(name):
    tok = keeping(name)
    expected = [line.lower() if name == "suffix" else line for line in FRENCH]
    assert tok.batch_decode(bare(tok, FRENCH)) == expected
    assert any("\xa0!" in token for token in tok.token_to_id)
    noisy = TranslationTokenizer(tok).with_dropout(0.5)
    assert noisy.batch_decode(noisy(FRENCH)["input_ids"]) == expected
    assert recognise(tok._tokenizer) == TextSettings.part_of(tok._data().source.settings)


@pytest.mark.parametrize("name", SETTINGS)
@given(st.lists(st.sampled_from([*UNICODE_WHITESPACE, *" \t\v\r\n\x1c!1▁", "Oui", "<b>", "<2de>"])))
def test_the_bulk_encoder_gives_the_plain_ids(name, parts):
    tok, lines = keeping(name), ["".join(parts)]
    assert words_are_independent(tok._tokenizer)
    assert tok._owner.derived(BulkEncoder).encode(pa.array(lines)).to_pylist() == bare(tok, lines)


@pytest.mark.parametrize("keep", [False, True])
def test_the_separators_are_those_at_which_the_pipeline_parts_words(keep):
    spaces = [char for char in map(chr, range(sys.maxunicode + 1)) if char.isspace()]
    backend = build_backend(TextSettings(keep_unicode_spaces=keep), [*SPECIAL_TOKENS, "▁"])
    parting = {char for char in spaces if backend.encode(f"a{char}b").tokens.count("▁") == 2}
    assert parting == set(TextSettings(keep_unicode_spaces=keep).word_separators)


def test_turned_off_they_become_plain_spaces():
    tok = trained(sample("de"), 1000, keep_unicode_spaces=False)
    assert tok.decode(tok.encode("10\xa0%")) == "10 %"


def test_nfkc_is_refused():
    with pytest.raises(MtvocabError, match=r"keep_unicode_spaces does not work with .*nfkc"):
        JointBPETokenizer(keep_unicode_spaces=True, unicode_form="nfkc")


def test_the_frozen_folder_of_version_3_keeps_them():
    tok = JointBPETokenizer.load(ROOT / "tests" / "saved" / "v3" / "spaces")
    assert tok.batch_decode(bare(tok, FRENCH)) == FRENCH
    assert tok._data().source.settings.keep_unicode_spaces


def test_a_required_space_is_kept_or_refused():
    tok = trained(sample("de"), required_characters="\u202f €", keep_unicode_spaces=True)
    assert tok.decode(tok.encode("Ein\u202f€")) == "Ein\u202f€"
    with pytest.raises(MtvocabError, match=r"U\+00A0 would get no token.*keep_unicode_spaces=True"):
        JointBPETokenizer(required_characters="\xa0€", keep_unicode_spaces=False)


def test_a_table_of_counts_keeps_them(tmp_path):
    text = write(tmp_path / "fr.txt", "\n".join(FRENCH))
    succeed("count", text, "--out", tmp_path / "fr.parquet")
    from_counts = ("train", "--counts", tmp_path / "fr.parquet", "--vocab-size", 60, "--out")
    succeed(*from_counts, tmp_path / "b")
    tok = JointBPETokenizer.load(tmp_path / "b")
    assert tok.merges == trained(FRENCH, 60, keep_unicode_spaces=True).merges
