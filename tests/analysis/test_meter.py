"""The figures of one text, for our tokenizers and for those of other libraries."""

import json
from collections import Counter

import pytest
import tokenization_scorer
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from mtvocab import (
    MtvocabError,
    analyze_corpus,
    analyze_tokenization_quality,
    compare,
)
from mtvocab.analysis.meter import is_unspaced, renyi_efficiency
from mtvocab.corpus import corpora
from support import (
    NTREX_LANGUAGES,
    PIPELINES,
    awkward_text,
    bare,
    ntrex,
    on_sample,
    sample,
    shared,
    succeed,
    trained,
    write,
)


def test_the_basic_figures(tok):
    assert analyze_tokenization_quality(tok, iter(["low", "lo lo t?", ""])) == {
        "total_sentences": 3,
        "total_tokens": 7,
        "avg_tokens_per_sentence": pytest.approx(7 / 3),
        "avg_tokens_per_word": pytest.approx((2 / 1 + 5 / 3) / 2),
        "unknown_rate": pytest.approx(1 / 7),
    }


@pytest.mark.parametrize(("sentences", "message"), [([], "no sentences"), ("low", "one string")])
def test_nothing_to_measure(tok, sentences, message):
    with pytest.raises(MtvocabError, match=message):
        analyze_tokenization_quality(tok, sentences)


def test_the_further_figures_and_two_languages(tok):
    stats = analyze_corpus(tok, {"de": ["low", "lo ?!? w"], "en": ["lot", "lo"]}, max_length=2)
    de = stats.texts["de"]
    assert de.characters_per_token == pytest.approx(11 / 9)
    assert de.length_percentiles == {"50": 2, "90": 7, "95": 7, "99": 7, "100": 7}
    assert (de.over_max_length, de.unknown_characters) == (0.5, {"?": 2, "!": 1})
    assert (de.unused_vocabulary, de.rare_vocabulary) == pytest.approx((4 / 7, 3 / 7))
    assert stats.as_dict()["de"]["comparison"] == {
        "other": "en",
        "shared_tokens": 1,
        "own_tokens": 2,
        "length_ratio": 3.0,
    }
    assert [warning[:13] for warning in stats.warnings()] == ["de: 33.3% of ", "de: 50.0% of "]


def round_trip_rate(tok, lines):
    """By the tokenizer's own `encode` and `decode`. Bytes split at ASCII whitespace alone."""
    kept = [
        tok.decode(tok.encode(line)).encode().split() == line.encode().split() for line in lines
    ]
    return sum(kept) / len(lines)


@pytest.mark.filterwarnings("ignore:.*no-break")
@pytest.mark.parametrize(("keep", "least", "most"), [(False, 0.5, 0.55), (True, 1, 1)])
def test_the_round_trip_of_real_french(tmp_path, keep, least, most):
    lines, file = ntrex("fr"), shared("ntrex/news.fr")
    french = trained(lines, 1000, keep_unicode_spaces=keep)
    rate = analyze_corpus(french, {"fr": lines}).texts["fr"].round_trip_rate
    assert least <= rate == round_trip_rate(french, lines) <= most
    french.save(tmp_path)
    assert compare(tmp_path, file).tokenizers[str(tmp_path)][str(file)].round_trip_rate == rate
    printed = json.loads(succeed("stats", tmp_path, file, "--json").out)
    assert printed[str(file)]["round_trip_rate"] == rate
    assert f"{rate:.2%}" in succeed("stats", tmp_path, file).out
    succeed("report", tmp_path, file, "--out", tmp_path / "r.html")
    fact = "Every line comes back" if keep else f"{rate:.2%} of the lines come back"
    assert fact in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("pipeline", PIPELINES)
@settings(max_examples=5)
@given(st.lists(awkward_text, min_size=20, max_size=20))
def test_the_round_trip_is_that_of_encode_and_decode(pipeline, awkward):
    tok, lines = on_sample(pipeline), [" ein \t hund ", "ein\xa0hund", "<2de> ein", "", *awkward]
    assert analyze_corpus(tok, {"de": lines}).texts["de"].round_trip_rate == round_trip_rate(
        tok, lines
    )


def test_figures_do_not_depend_on_blocks(monkeypatch):
    texts = {"de": sample("de") * 4 + ["ѣ " * 99] + sample("en") * 3}
    whole = analyze_corpus(on_sample(), texts).as_dict()["de"]
    monkeypatch.setattr(corpora, "BLOCK_BYTES", 1)
    parts = analyze_corpus(on_sample(), texts).as_dict()["de"]
    assert parts.pop("avg_tokens_per_word") == pytest.approx(whole.pop("avg_tokens_per_word"))
    assert parts == whole


def test_renyi_efficiency_against_tokenization_scorer():
    tok, lines = on_sample(), sample("de", "val")
    stats = analyze_corpus(tok, {"de": lines}).texts["de"]
    pieces = "\n".join(" ".join(tok.tokenize(line)) for line in lines)
    assert stats.renyi_efficiency == pytest.approx(
        tokenization_scorer.score(pieces, metric="renyi", power=2.5, vocab=len(tok))
    )
    observed = stats.token_counts[stats.token_counts > 0]
    assert renyi_efficiency(observed, len(observed), alpha=3) == pytest.approx(
        tokenization_scorer.score(pieces)
    )


def test_which_real_languages_are_unspaced():
    assert [code for code in NTREX_LANGUAGES if is_unspaced(ntrex(code))] == ["zh", "ja", "th"]
    assert not is_unspaced([]) and not is_unspaced(["", "12"])


def by_its_library(place):
    """The `encode` and `decode` of a tokenizer's own library, its unknown ID and its specials."""
    if place.suffix == ".model":
        model = SentencePieceProcessor(str(place))
        return model, model.encode, lambda ids: model.decode(ids) or "", 0, {0, 1, 2}
    backend = Tokenizer.from_file(str(place / "tokenizer.json" if place.is_dir() else place))
    tokenizer = AutoTokenizer.from_pretrained(place) if place.is_dir() else backend
    return tokenizer, lambda line: backend.encode(line).ids, backend.decode, 2, {0, 1, 2}


@pytest.mark.parametrize("name", ["sp.model", "bpe.json", "unigram.json", "hf"])
def test_somebody_elses_tokenizer_has_the_figures_that_its_library_gives(folder, tmp_path, name):
    tokenizer, encode, decode, unknown, specials = by_its_library(folder / name)
    lines = ["", "Ein  Hund", "Ein Пёс", "ёё", *sample("de")[:60] * 70]  # over one call's worth
    rows = list(map(encode, lines))
    counts = Counter(id_ for ids in rows for id_ in ids)
    kept = [decode(ids).split() == line.split() for ids, line in zip(rows, lines, strict=True)]

    text = analyze_corpus(tokenizer, {"de": lines}).texts["de"]
    assert {id_: count for id_, count in enumerate(text.token_counts) if count} == counts
    assert text.unknown_rate == counts[unknown] / counts.total() > 0
    assert text.unknown_characters == {"ё": 3, "П": 1, "с": 1}
    assert text.round_trip_rate == sum(kept) / len(lines) < 1
    assert text.length_percentiles["100"] == max(map(len, rows))
    ordinary = text.vocab_size - len(specials)
    assert text.unused_vocabulary == pytest.approx(1 - len(counts.keys() - specials) / ordinary)

    file = write(tmp_path / "x.de", "\n".join(lines))
    (printed,) = json.loads(succeed("stats", folder / name, file, "--json").out).values()
    per_word = pytest.approx(text.avg_tokens_per_word)  # a sum over other blocks
    assert printed == text.figures() | {"avg_tokens_per_word": per_word}
    assert analyze_tokenization_quality(folder / name, file).items() <= printed.items()


@pytest.mark.filterwarnings("ignore:Recommended")
def test_opus_mt_cuts_each_side_with_its_own_model(tmp_path):
    opus = shared("opus-mt-fr-en")
    stock, french, english = AutoTokenizer.from_pretrained(opus), ntrex("fr")[:99], ntrex("en")[:99]
    rows = bare(stock, french), stock(text_target=english, add_special_tokens=False)["input_ids"]
    used = [{id_ for ids in side for id_ in ids} - set(stock.all_special_ids) for side in rows]

    files = write(tmp_path / "a", "\n".join(french)), write(tmp_path / "b", "\n".join(english))
    found = json.loads(succeed("stats", opus, *files, "--json").out).values()
    assert [text["side"] for text in found] == ["src", "tgt"]
    assert [text["total_tokens"] for text in found] == [sum(map(len, side)) for side in rows]
    assert {text["comparison"]["shared_tokens"] for text in found} == {len(used[0] & used[1])}
    as_source = analyze_tokenization_quality(stock, english)["total_tokens"]
    assert as_source == sum(map(len, bare(stock, english)))
