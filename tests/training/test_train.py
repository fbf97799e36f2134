import functools
import sys
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, trainers

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning, analyze_tokenization_quality
from mtvocab._support.arrays import WordCounts
from mtvocab.core.backend import merges_of
from mtvocab.settings import Settings
from mtvocab.specials import BYTE_LIKE, BYTE_TOKENS, SPECIAL_TOKENS
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.pieces import MAX_PIECE_LENGTH
from mtvocab.training.train import train
from support import (
    NTREX_LANGUAGES,
    PIPELINES,
    awkward_text,
    bare,
    files_in,
    multi30k,
    ntrex,
    on_multi30k,
    on_sample,
    run,
    sample,
    shared,
    trained,
)


@functools.cache
def with_plain_spaces():
    return trained(multi30k("de") + multi30k("en"), 8000, keep_unicode_spaces=False)


def stock_merges(tok, lines, size):
    stock = Tokenizer(models.BPE())
    stock.normalizer = tok.backend_tokenizer.normalizer
    stock.pre_tokenizer = tok.backend_tokenizer.pre_tokenizer
    reserved = [*SPECIAL_TOKENS, *filter(tok.token_to_id.__contains__, BYTE_TOKENS)]
    trainer = trainers.BpeTrainer(
        vocab_size=size, min_frequency=2, special_tokens=reserved, show_progress=False
    )
    stock.train_from_iterator(lines, trainer)
    return merges_of(stock)


def test_multi30k_gives_the_stock_trainers_merges():
    tok = on_multi30k()
    assert tok.vocab_size == len(tok) == 8000
    assert tok.merges == stock_merges(tok, multi30k("de") + multi30k("en"), 8000)


@pytest.mark.parametrize("options", [{}, {"unicode_form": "nfkc", "lowercase": True}])
def test_other_scripts_give_the_stock_trainers_merges(options):
    lines = [line for language in NTREX_LANGUAGES for line in ntrex(language)[:200]]
    tok = trained(lines, 6000, **options)
    assert tok.merges == stock_merges(tok, lines, 6000)


@pytest.mark.parametrize("marker", ["prefix", "suffix"])
def test_runs_and_threads_give_identical_files(tmp_path, marker):
    for threads in ("1", "2"):
        run(
            *[sys.executable, "-m", "mtvocab", "train", "--word-marker", marker],
            *["--src", shared("multi30k/train.de.gz"), "--tgt", shared("multi30k/train.en.gz")],
            *["--out", tmp_path / threads],
            env={"RAYON_NUM_THREADS": threads, "OMP_NUM_THREADS": threads},
        )
    assert files_in(tmp_path / "1") == files_in(tmp_path / "2")
    assert len(JointBPETokenizer.load(tmp_path / "1")) == 8000


@pytest.mark.parametrize(
    ("pipeline", "language", "per_word"),
    [
        ("default", "de", 1.35),
        ("default", "en", 1.21),
        ("suffix", "de", 1.23),
        ("suffix", "en", 1.13),
    ],
)
def test_compression_on_multi30k(pipeline, language, per_word):
    quality = analyze_tokenization_quality(on_multi30k(pipeline), multi30k(language, "val"))
    assert quality["avg_tokens_per_word"] == pytest.approx(per_word, abs=0.01)
    assert quality["avg_tokens_per_sentence"] + 2 == pytest.approx(16, abs=1.5)
    assert quality["unknown_rate"] < 0.01


def tidy(text):
    """What a round trip may change. To Python, unlike Unicode, U+001C to U+001F are spaces."""
    spaced = ("\n" if c.isspace() and not "\x1c" <= c <= "\x1f" else c for c in text)
    return " ".join(filter(None, unicodedata.normalize("NFC", "".join(spaced)).split("\n")))


@pytest.mark.parametrize("language", NTREX_LANGUAGES)
def test_byte_fallback_round_trips_unseen_languages(language):
    tok, lines = with_plain_spaces(), ntrex(language)
    assert tok.batch_decode(tok(lines)["input_ids"]) == list(map(tidy, lines))


@settings(max_examples=300)
@given(awkward_text.filter(lambda t: not any(word in t for word in ("▁", "<2de>", ">>en<<"))))
@example("ok 🦊 <0x41> <eos>")
@example("好，走吗？ Quoi ? 3.5 l'eau")
def test_byte_fallback_round_trips_any_text(text):
    tok = on_sample("bytes-tags")
    ids = tok.encode(text, add_special_tokens=False)
    assert min(ids, default=4) >= 4
    # The NFC of `tokenizers` predates some characters that Python knows.
    assert tidy(tok.decode(ids)) == tidy(text)


@pytest.mark.parametrize("pipeline", ["default", "suffix-tags", "bytes-tags"])
def test_training_text_round_trips(pipeline):
    tok, lines = on_sample(pipeline), sample("de") + sample("en")
    assert tok.batch_decode(tok(lines)["input_ids"]) == lines


@pytest.mark.parametrize("pipeline", PIPELINES)
@settings(max_examples=12)
@given(st.lists(awkward_text, max_size=8))
@example(["x<eos> <eos> <eos>y <0x41> <0x4a> <0x+A> a</w>b x<2de>y\n"] * 3)
def test_no_merge_spells_a_reserved_string_or_holds_a_space(pipeline, lines):
    tok = trained([*lines, "word"], 2000, min_frequency=1, **PIPELINES[pipeline])
    tags = PIPELINES[pipeline].get("language_tags", ())
    assert [tok.id_to_token[id_] for id_ in range(4 + len(tags))] == [*SPECIAL_TOKENS, *tags]
    for left, right in tok.merges:
        token = (left + right).removesuffix("</w>" if "suffix" in pipeline else "")
        assert not any(reserved in token for reserved in (*SPECIAL_TOKENS, *tags, "</w>"))
        assert not BYTE_LIKE.search(token)
        assert set(token).isdisjoint(tok._data().source.settings.word_separators)
    assert not {0, 2, 3} & {id_ for row in bare(tok, [*lines, "<eos>"]) for id_ in row}


def test_marks_stay_with_their_letters():
    tok = trained(["किताब, น้ำดื่ม 12ab"] * 2)
    assert tok.tokenize("किताब, น้ำดื่ม 12ab") == ["▁किताब", ",", "▁น้ำดื่ม", "▁12", "ab"]


def test_an_alphabet_that_does_not_fit():
    hanzi = ["".join(map(chr, range(0x4E00, 0x4E00 + 300)))]
    with pytest.raises(MtvocabError, match=r"at least 305\b.*character_coverage"):
        trained(hanzi, 100)
    assert len(trained(hanzi, 305)) == 305


def test_coverage_cuts_ties_by_code_point_and_no_merge_crosses_the_gap():
    tok = trained(["adb", "azb", "ayb", "acb"], character_coverage=0.85, min_frequency=1)
    assert [token for token in tok.token_to_id if len(token) == 1] == list("abcd▁")
    assert tok.tokenize("azb") == ["▁a", "<unk>", "b"]
    assert "▁ab" not in tok.token_to_id


@pytest.mark.parametrize("marker", ["prefix", "suffix"])
def test_long_runs_are_cut(marker):
    word = "".join(np.random.default_rng(0).choice(list("abc"), 100_000))
    tok = trained([word, "z" * 5000], 300, word_marker=marker)
    assert max(len(token.removesuffix("</w>")) for token in tok.token_to_id) == MAX_PIECE_LENGTH
    assert tok.decode(tok.encode(word)) == word


def test_a_count_that_would_overflow():
    side = LanguageCounts()
    side.add(WordCounts(pa.array(["the", "rare"]), np.array([2**31 + 5, 10**8])))
    with pytest.raises(MtvocabError, match="2,147,483,653 times"):
        train({"text": side}, Settings(exact=True), Balance())
    thinned = train({"text": side}, Settings(vocab_size=14), Balance()).vocabulary
    assert thinned.backend.token_to_id("▁the") is not None


def test_weighted_counts_that_would_overflow():
    counts = LanguageCounts()
    counts.add(WordCounts(pa.array(["the", "rare"]), np.array([10**13, 10**8])))
    with pytest.raises(MtvocabError, match="only their ratios matter"):
        train({"text": counts}, Settings(), Balance(weights={"text": 10_000}))


def test_a_vocabulary_well_under_the_size_asked_for():
    tok = JointBPETokenizer(8000)
    with pytest.warns(MtvocabWarning, match="of the 8,000 tokens"):
        tok.train(sample("de"), verbose=False)
    assert tok.vocab_size == len(tok.token_to_id) < 3000
