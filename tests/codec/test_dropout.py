import functools
import random
from collections import Counter

import pytest
from hypothesis import given

from mtvocab.codec import dropout
from mtvocab.codec.dropout import DropoutSampler
from mtvocab.core.backend import deep_copy
from support import PIPELINES, awkward_text, bare, on_sample, sample


@functools.cache
def sampler_of(pipeline):
    return DropoutSampler(on_sample(pipeline)._data().source.backend)


def sampled(pipeline, lines, p):
    return sampler_of(pipeline).sample(lines, p, random.Random(0).randbytes)


def stock_with_dropout(pipeline, p):
    backend = deep_copy(on_sample(pipeline)._data().source.backend)
    backend.model.dropout = p
    return backend


@pytest.mark.parametrize("pipeline", PIPELINES)
@given(awkward_text)
def test_no_dropout_gives_the_plain_ids_and_any_gives_the_text(pipeline, text):
    tok, text = on_sample(pipeline), f"{text} {sample('de')[len(text)]}"
    assert sampled(pipeline, [text, ""], 0) == bare(tok, [text, ""])
    if "▁" not in text:  # decoding drops every marker of the first token
        assert tok.decode(sampled(pipeline, [text], 0.5)) == tok.decode(bare(tok, [text]))


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_ids_are_cut_as_their_text_is(pipeline):
    tok = on_sample(pipeline)
    lines = ["", "<2de> Ein <b>Hund</b>, 12", *sample("de")[:50]]
    lines = [line for line in lines if tok.unk_id not in bare(tok, line)]
    again = sampler_of(pipeline).resample(bare(tok, lines), 0.3, random.Random(0).randbytes)
    assert again == sampled(pipeline, lines, 0.3) != bare(tok, lines)


@pytest.mark.parametrize("pipeline", PIPELINES)
@given(awkward_text)
def test_any_ids_keep_their_units_when_cut_afresh(pipeline, text):
    rows = bare(on_sample(pipeline), [text])
    again = sampler_of(pipeline).resample(rows, 1, random.randbytes)
    assert again == sampled(pipeline, [text], 1)


def test_a_long_line_is_merged_a_part_at_a_time(monkeypatch):
    lines, sizes, draw = [" ".join(sample("de")[:100])], [], random.Random(0).randbytes
    expected = sampled("default", lines, 0.2)
    monkeypatch.setattr(dropout, "_UNITS_AT_ONCE", 1000)
    found = sampler_of("default").sample(lines, 0.2, lambda size: sizes.append(size) or draw(size))
    assert found == expected
    assert 12 * 1000 <= max(sizes) < 12 * 1032 < sum(sizes)  # 12 bytes a unit, in whole pieces


def test_batches_of_any_size_give_the_same():
    lines, draw = ["", *sample("de"), "", "schen" * 2000], random.Random(0).randbytes
    one_by_one = [sampler_of("default").sample([line], 0.2, draw)[0] for line in lines]
    assert one_by_one == sampled("default", lines, 0.2)
    assert sampled("default", [], 0.2) == []


def test_a_piece_that_is_cut_for_its_length_keeps_its_tokens():
    line = "".join(sample("de")).replace(" ", "")
    assert sampled("raw", [line], 0) == bare(on_sample("raw"), [line])


@pytest.mark.parametrize("pipeline", ["default", "suffix-tags"])
def test_full_dropout_gives_the_characters_as_tokenizers_does(pipeline):
    line = "<2de> " + sample("de")[0]
    stock = stock_with_dropout(pipeline, 1.0).encode(line, add_special_tokens=False)
    assert sampled(pipeline, [line], 1) == [stock.ids]


@pytest.mark.parametrize("p", [0.1, 0.5])
@pytest.mark.parametrize(("pipeline", "text"), [("default", "spielen."), ("suffix", "einen Hund")])
def test_the_distribution_is_that_of_tokenizers(pipeline, text, p):
    """A two-sample chi-squared test. Only our half can be seeded, so the bound is 7 sigma."""
    draws = 50_000
    ours = Counter(map(tuple, sampled(pipeline, [text] * draws, p)))
    encodings = stock_with_dropout(pipeline, p).encode_batch_fast([text] * draws, False, False)
    theirs = Counter(tuple(encoding.ids) for encoding in encodings)
    common = [ids for ids, count in (ours + theirs).items() if count >= 20]
    chi_squared = sum((ours[ids] - theirs[ids]) ** 2 / (ours[ids] + theirs[ids]) for ids in common)
    assert len(common) > 5
    assert chi_squared < len(common) + 7 * (2 * len(common)) ** 0.5 + 20


def test_symbols_stay_whole():
    tok = on_sample("symbols")
    [ids] = sampled("symbols", ["a<b>{0}"], 1)
    assert tok.convert_ids_to_tokens(ids) == ["▁", "a", "<b>", "{0}"]
