"""Thinning keeps the counts' proportions, and the trainer leaves the process as it found it."""

import json
import os
import threading

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mtvocab import analyze_tokenization_quality
from mtvocab._support.arrays import WordCounts
from mtvocab.training import merging
from mtvocab.training.counting import UNIT
from support import multi30k, on_multi30k, sample, trained

NAME = "TOKENIZERS_PARALLELISM"


@pytest.fixture(params=[None, "true"])
def parallelism(request, monkeypatch):
    monkeypatch.setenv(NAME, request.param or "")
    if not request.param:
        monkeypatch.delenv(NAME)
    return request.param


def test_training_restores_the_parallelism(parallelism):
    trained(sample("de"), 200)
    assert os.environ.get(NAME) == parallelism


def test_so_does_one_that_is_interrupted_while_it_merges(parallelism, monkeypatch):
    started, done = threading.Event(), threading.Event()

    class SlowLearner:
        """Real merging is over before a test could interrupt it."""

        def train_from_iterator(self, stream, trainer):
            list(stream)
            started.set()
            done.wait()

    def interrupted(work, tick):
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        assert os.environ[NAME] == "false"
        raise KeyboardInterrupt

    monkeypatch.setattr(merging, "Tokenizer", lambda model: SlowLearner())
    monkeypatch.setattr(merging, "in_new_thread", interrupted)
    try:
        with pytest.raises(KeyboardInterrupt):
            trained(sample("de"), 200)
        assert os.environ.get(NAME) == parallelism
    finally:
        done.set()


def was_thinned(tok, folder):
    tok.save(folder)
    return json.loads((folder / "tokenizer_config.json").read_text())["mtvocab"]["thinned"]


@given(
    st.lists(st.integers(1, 500), min_size=1, max_size=30), st.integers(1, 60), st.integers(1, 30)
)
@example([1, 1], 2, 1)  # remainders carry over from part to part
def test_every_count_and_the_total_are_rounded_by_less_than_one(counts, step, size):
    words = [str(index) for index in range(len(counts))]
    parts = [
        WordCounts(pa.array(words[start : start + size]), np.array(counts[start : start + size]))
        for start in range(0, len(words), size)
    ]
    kept = merging.thin(parts, step)
    result = dict(zip(kept.words.to_pylist(), kept.counts, strict=True))
    assert sum(result.values()) == sum(counts) // step
    assert all(abs(result.get(w, 0) - n / step) < 1 for w, n in zip(words, counts, strict=True))


def test_multi30k_is_not_thinned(tmp_path):
    assert not was_thinned(on_multi30k(), tmp_path)


def test_a_thinned_run_says_so_and_keeps_alphabet_and_compression(tmp_path):
    lines = (multi30k("de") + multi30k("en")) * 3 + ["¤"]
    thinned, exact = trained(lines, 8000), trained(lines, 8000, exact=True)
    assert (was_thinned(thinned, tmp_path), was_thinned(exact, tmp_path)) == (True, False)
    assert "¤" in thinned.token_to_id
    val = multi30k("de", "val") + multi30k("en", "val")
    tokens = [analyze_tokenization_quality(tok, val)["total_tokens"] for tok in (thinned, exact)]
    assert tokens[0] == pytest.approx(tokens[1], rel=0.002)


@pytest.mark.parametrize("min_frequency", [2, 30])
def test_min_frequency_means_the_users_counts(monkeypatch, tmp_path, min_frequency):
    monkeypatch.setattr(merging, "budget", lambda _: 20_000)
    lines = sample("de") * 40 + ["ѣѳ"] * min_frequency + ["ѵѫ"] * (min_frequency - 1)
    tok = trained(lines, 20_000, min_frequency=min_frequency)
    assert was_thinned(tok, tmp_path)
    assert tok.tokenize("ѣѳ ѵѫ") == ["▁ѣѳ", "▁", "ѵ", "ѫ"]


def test_distinct_pieces_get_half_the_budget(monkeypatch):
    monkeypatch.setattr(merging, "budget", lambda _: 1000)

    def characters_fed(distinct, each):
        words = pa.array([f"{index:010}" for index in range(distinct)])
        parts = [WordCounts(words, np.full(distinct, each * UNIT))]
        step = merging.choose_step(parts, 10 * distinct * each * UNIT, vocab_size=1)
        return 10 * merging.thin(parts, step).counts.sum()

    assert characters_fed(distinct=100, each=1) == 1000  # fits, so it is not thinned
    assert characters_fed(distinct=10, each=100) == 1000
    assert characters_fed(distinct=1000, each=1) == 500
