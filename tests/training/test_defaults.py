"""With no setting, text comes back, and what is lost or leaked is said."""

import re
import unicodedata
import warnings

import pytest
import sentencepiece
from datasets import Dataset
from hypothesis import example, given
from transformers import AutoTokenizer

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    analyze_corpus,
    compare,
    encode_dataset,
    export_tokenizer,
    verify,
)
from support import (
    NTREX_LANGUAGES,
    SAMPLE_ARGS,
    awkward_text,
    bare,
    multi30k,
    ntrex,
    on_multi30k,
    sample,
    succeed,
    trained,
    write,
)

HARD = ["Ça va, Noël?", "Preis: 5 Ω 🦊", "x_y", "10\xa0%", "a▁b", "▁ ▁▁x▁", "\u3000山\u202f!"]
DEFAULT = trained(sample("de") + sample("en"), 1000)


def tidied(line):
    return re.sub(r"[ \t\n\v\f\r]+", " ", unicodedata.normalize("NFC", line)).strip(" ")


@given(awkward_text)
@example(" ".join(HARD))
def test_any_text_comes_back(line):
    assert DEFAULT.decode(DEFAULT.encode(line)) == tidied(line)


def test_it_comes_back_from_the_commands_the_stock_tokenizer_and_sentencepiece(tmp_path):
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 1000, "--out", tmp_path / "tok")
    ids = succeed("encode", tmp_path / "tok", stdin="\n".join(HARD)).out
    assert succeed("decode", tmp_path / "tok", stdin=ids).out.split("\n")[:-1] == HARD
    stock = AutoTokenizer.from_pretrained(tmp_path / "tok")
    assert [list(map(int, row.split())) for row in ids.splitlines()] == bare(stock, HARD)
    assert stock.batch_decode(bare(stock, HARD)) == HARD
    succeed("export", tmp_path / "tok", "--to", "sentencepiece", "--out", tmp_path / "spm")
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "spm" / "joint.model"))
    assert theirs.encode(HARD) == bare(stock, HARD)
    assert theirs.decode(theirs.encode(HARD)) == HARD


def test_news_in_nine_languages_comes_back_through_a_vocabulary_of_captions():
    lines = [line for language in NTREX_LANGUAGES for line in ntrex(language)]
    assert on_multi30k().batch_decode(bare(on_multi30k(), lines)) == list(map(tidied, lines))


@pytest.mark.parametrize(
    ("size", "settings", "has_bytes", "has_spaces"),
    [
        (1000, {}, True, True),
        (999, {}, False, True),
        (999, {"byte_fallback": True}, True, True),
        (1000, {"word_marker": "suffix"}, False, True),
        (1000, {"unicode_form": "nfkc"}, True, False),
        (1000, {"byte_fallback": False, "keep_unicode_spaces": False}, False, False),
    ],
)
def test_each_default_is_on_wherever_it_can_be(size, settings, has_bytes, has_spaces):
    tok = trained([*sample("de"), "a\xa0a"], size, **settings)
    assert ("<0x41>" in tok.token_to_id) == has_bytes
    assert (tok.decode(tok.encode("a\xa0a")) == "a\xa0a") == has_spaces


def test_each_of_two_vocabularies_gets_bytes_by_its_own_size(tmp_path):
    sizes = "--src-vocab-size", 1000, "--tgt-vocab-size", 500
    succeed("train", *SAMPLE_ARGS, "--separate", *sizes, "--out", tmp_path)
    pair = TranslationTokenizer.load(tmp_path)
    assert ["<0x41>" in side.token_to_id for side in (pair.source, pair.target)] == [True, False]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([1000], 0),
        ([500], 1),
        ([1000, "--no-byte-fallback"], 1),
        ([1000, "--word-marker", "suffix"], 1),
    ],
)
def test_training_says_if_unseen_characters_will_be_lost(tmp_path, flags, said):
    result = succeed("train", *SAMPLE_ARGS, "--out", tmp_path, "--vocab-size", *flags)
    assert (result.out + result.err).count("unseen characters will be lost") == said


def test_python_warns_of_that_only_where_nobody_chose_it():
    with pytest.warns(MtvocabWarning, match="unseen characters will be lost"):
        JointBPETokenizer(300).train(sample("de"), verbose=False)
    with warnings.catch_warnings(action="error"):
        JointBPETokenizer(300, byte_fallback=False).train(sample("de"), verbose=False)


def test_an_alphabet_that_leaves_no_room_for_bytes_is_refused():
    with pytest.raises(MtvocabError, match="Without byte_fallback, it needs 256 fewer"):
        trained(["".join(map(chr, range(0x4E00, 0x4E00 + 900)))], 1000)


def test_a_vocabulary_that_ran_out_of_pairs_says_that_it_spells_out_rare_text():
    secret = ["Zbigniewski 12345678901234567890"]
    tok = JointBPETokenizer()
    with pytest.warns(MtvocabWarning, match="ran out of pairs spells out rare text"):
        tok.train({"de": sample("de") + secret, "en": sample("en") + secret}, verbose=False)
    assert "▁Zbigniewski" in tok.token_to_id


def test_statistics_count_the_characters_that_fall_back():
    texts = {"de": sample("de", "val")[:2], "ru": ["да да", "ад"]}
    stats = analyze_corpus(DEFAULT, texts)
    german, russian = stats.texts.values()
    assert (german.unknown_rate, russian.unknown_rate, russian.round_trip_rate) == (0, 12 / 15, 1)
    assert russian.unknown_characters == {"д": 3, "а": 3}
    assert [warning[:9] for warning in stats.warnings()] == ["ru: 80.0%"]
    assert stats.pairs["ru"][0].faults["mostly_unknown"].count == 2
    assert compare({"ours": DEFAULT}, texts).tokenizers["ours"]["ru"].unknown_rate == 12 / 15


def test_swapped_sides_are_noticed_in_spite_of_bytes():
    pair = TranslationTokenizer(trained(sample("de"), 1000), trained(sample("en"), 1000))
    text = Dataset.from_dict({"de": sample("de"), "en": sample("en")})
    with warnings.catch_warnings(action="error", category=MtvocabWarning):
        encode_dataset(text, pair, src="de", tgt="en")
    with pytest.warns(MtvocabWarning, match="target tokens .* not swapped"):
        encode_dataset(text, pair, src="en", tgt="de")


def test_a_small_language_with_long_sentences_is_told_of_the_temperature(tmp_path):
    texts = {"de": multi30k("de"), "hi": ntrex("hi")[:200], "val": ntrex("hi")[-200:]}
    de, hi, val = (write(tmp_path / name, "\n".join(lines)) for name, lines in texts.items())
    flags = "--lang", f"de={de}", f"hi={hi}", "--val-lang", f"hi={val}", "--vocab-size", 2000
    warned = succeed("train", *flags, "--out", tmp_path / "plain").err
    assert "over 128 tokens" in warned
    assert "--temperature 5" in warned
    assert "larger vocabulary" not in warned


@pytest.mark.parametrize("toolkit", ["eole", "sentencepiece", "marian", "fairseq"])
@pytest.mark.parametrize("flags", [[], ["--separate"]])
def test_every_export_takes_the_defaults_and_passes_verify(tmp_path, toolkit, flags):
    french = write(tmp_path / "fr", "\n".join(ntrex("fr")[:300]))
    sides = "--src", french, "--tgt", write(tmp_path / "ja", "\n".join(ntrex("ja")[:300]))
    succeed("train", *sides, "--vocab-size", 3000, *flags, "--out", tmp_path / "tok")
    pair = TranslationTokenizer.load(tmp_path / "tok")
    assert "\xa0" in pair.token_to_id
    with warnings.catch_warnings(action="error", category=MtvocabWarning):
        export_tokenizer(pair, tmp_path / "export", to=toolkit)
    unseen = [*ntrex("fr")[-200:], *ntrex("ja")[-200:], *HARD]
    assert verify(pair, tmp_path / "export", texts=unseen).answer == "the same IDs"
