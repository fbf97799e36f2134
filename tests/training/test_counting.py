import gc
import tempfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtvocab import JointBPETokenizer, MtvocabError, analyze_tokenization_quality
from mtvocab._support.arrays import WordCounts
from mtvocab.training import counting, merging
from mtvocab.training.counting import Tally
from support import (
    ENGINES,
    SAMPLE,
    SAMPLE_ARGS,
    bare,
    files_in,
    merging_with,
    multi30k,
    sample,
    succeed,
    trained,
    true_counts,
)


@settings(max_examples=20)
@given(st.lists(st.lists(st.text("abü好", min_size=1, max_size=3), max_size=12), max_size=5))
def test_counts_are_exact_on_disk_too(batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "MAX_WORDS_IN_MEMORY", 8)
        patch.setattr(counting, "_CACHED_WORDS", 5)
        total = Tally()
        for words in batches:
            total.add(WordCounts(pa.array(words, pa.string()), np.ones(len(words), np.int64)))
        expected = Counter(word for words in batches for word in words)
        assert total.on_disk == (len(expected) > 8)
        for _ in range(2):
            rows = [row for w, n in total for row in zip(w.to_pylist(), n.tolist(), strict=True)]
            assert sorted(rows) == sorted(expected.items())


@given(st.lists(st.text("ab▁\0", min_size=1, max_size=12), unique=True))
def test_words_are_sorted_with_their_counts(words):
    part = WordCounts(pa.array(["cut off", *words])[1:], np.arange(len(words))).sorted()
    rows = zip(part.words.to_pylist(), part.counts.tolist(), strict=True)
    assert list(rows) == sorted((word, number) for number, word in enumerate(words))


@given(st.lists(st.text("ab \t\n\v\f\r\x1c\xa0", max_size=8)))
def test_words_end_at_ascii_whitespace(lines):
    words, counts = counting.summed([counting.count_block(pa.array(lines, pa.string()))])
    expected = Counter(word.decode() for line in lines for word in line.encode().split())
    assert dict(zip(words.to_pylist(), counts.tolist(), strict=True)) == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_frequencies_are_exact_in_slices_and_on_disk(monkeypatch, engine):
    monkeypatch.setattr(counting, "MAX_WORDS_IN_MEMORY", 500)
    monkeypatch.setattr(counting, "_CACHED_WORDS", 7)
    texts = {"de": sample("de"), "en": sample("en")[:40], "fr": ["<2de> Noël x<2de>, <2de>."] * 3}
    with merging_with(engine) as got:
        tok = trained(texts, 1000, language_tags=["<2de>"], train={"weights": {"en": 5}})
    assert set(got) == {engine == "gigatoken"}
    saved = {name: counts.tolist() for name, counts in tok._data().source.token_counts.items()}
    assert saved == {name: true_counts(tok, lines) for name, lines in texts.items()}


def test_spilling_loses_nothing_and_cleans_up(monkeypatch, tmp_path):
    lines = sample("de") + sample("en")
    trained(lines).save(tmp_path / "memory")
    monkeypatch.setattr(counting, "MAX_WORDS_IN_MEMORY", 300)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    trained(lines).save(tmp_path / "disk")
    gc.collect()
    assert files_in(tmp_path / "disk") == files_in(tmp_path / "memory")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["disk", "memory"]


def test_pruning_does_not_depend_on_order(monkeypatch):
    monkeypatch.setattr(counting, "MAX_WORDS_IN_MEMORY", 300)
    monkeypatch.setattr(merging, "budget", lambda _: 15_000)
    de, en = sample("de"), sample("en")
    one, other = trained(de + en, 300), trained({"en": en[::-1], "de": de}, 300)
    assert one.merges == other.merges


def test_a_tmpdir_that_takes_nothing_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(counting, "MAX_WORDS_IN_MEMORY", 300)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(MtvocabError, match=r"gone: the word counts.*TMPDIR"):
        trained(sample("de"))


def test_a_weight_is_repeated_text_but_frequencies_stay_true(tmp_path):
    de, en = sample("de"), sample("en")
    tok = trained({"de": de, "en": en}, train={"weights": {"de": 3}})
    assert tok.merges == trained(de * 3 + en).merges != trained(de + en).merges
    tok.save(tmp_path)
    saved = pq.read_table(tmp_path / "token_counts.parquet")["de_count"].to_pylist()
    true = Counter(id_ for row in bare(tok, de) for id_ in row)
    assert saved == [true[id_] for id_ in range(len(tok))]


def test_a_weight_for_one_file_multiplies_that_of_its_side(tmp_path):
    extra = SAMPLE / "val.de"
    weights = ["--weights", "src=2", f"{extra}=3"]
    succeed("train", *SAMPLE_ARGS, "--src", extra, *weights, "--vocab-size", 600, "--out", tmp_path)
    expected = trained(sample("de") * 2 + sample("de", "val") * 6 + sample("en"))
    assert JointBPETokenizer.load(tmp_path).merges == expected.merges


def test_temperature_helps_the_small_language():
    texts, val = {"de": multi30k("de")[:2000], "en": multi30k("en")}, multi30k("de", "val")
    plain, balanced = (
        analyze_tokenization_quality(trained(texts, 8000, train={"temperature": t}), val)
        for t in (1, 5)
    )
    assert balanced["avg_tokens_per_word"] < 0.95 * plain["avg_tokens_per_word"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": {"deu": 2}}, "Did you mean 'de'"),
        ({"weights": {"de": 0}}, "weights cannot be 0"),
        ({"weights": {"de": float("nan")}}, "weights cannot be nan"),
        ({"temperature": 0.5}, "temperature cannot be 0.5"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(MtvocabError, match=message):
        trained({"de": ["Hund"]}, train=options)
