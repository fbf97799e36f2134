import json
from dataclasses import replace

import pytest
import tokenization_scorer
from hypothesis import given, settings
from hypothesis import strategies as st

from mtvocab import (
    MtvocabError,
    analyze_corpus,
    analyze_tokenization_quality,
    analyze_tokenizer,
    compare,
)
from mtvocab.analysis.text import renyi_efficiency
from mtvocab.corpus import corpora
from support import (
    PIPELINES,
    SAMPLE,
    awkward_text,
    ntrex,
    on_sample,
    sample,
    separate,
    shared,
    succeed,
    trained,
)


@pytest.fixture(scope="module")
def tok():
    """Its tokens are l, o, t, w, ▁, lo and ▁lo."""
    return trained(["low low lot"], 11)


def test_the_vocabulary(tok):
    stats = analyze_tokenizer(tok)
    assert (stats.vocab_size, stats.merges, stats.single_characters, stats.subwords) == (
        11,
        2,
        5,
        2,
    )
    assert (stats.shortest_token, stats.longest_token) == ("l", "lo")
    assert stats.mean_token_length == pytest.approx(9 / 7)
    assert "<pad> <unk> <bos> <eos>" in str(stats)
    assert "&lt;pad&gt;" in stats._repr_html_()
    assert analyze_tokenizer(on_sample("bytes-tags")).byte_tokens == 256


def test_tags_and_symbols_are_found_wherever_they_are(tok):
    extended = tok.extend(language_tags=["<2fr>"], symbols=["<b>", "{0}"], verbose=False)
    assert extended.token_to_id["<2fr>"] > extended.token_to_id["▁lo"]
    stats = analyze_tokenizer(extended)
    added = {"vocab_size": 14, "language_tags": ("<2fr>",), "symbols": ("<b>", "{0}")}
    assert stats == replace(analyze_tokenizer(tok), **added)
    assert "Symbols <b> {0}" in " ".join(str(stats).split())


def test_reserved_tokens_do_not_count_as_rare_in_the_report(tmp_path):
    text, added = {"de": ["ab ba"] * 100}, {"language_tags": ["<2fr>"], "symbols": ["<b>"]}
    trained(text, 7).extend(text, add=1, **added, verbose=False).save(tmp_path)
    succeed("report", tmp_path, "-", "--out", tmp_path / "r.html", stdin="ab")
    assert "In training, 100% of the joint tokens" in (tmp_path / "r.html").read_text()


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
    assert compare(tmp_path, file).tokenizers[str(tmp_path)][str(file)].round_trip_rate == (
        sum(french.decode(french.encode(line)) == line for line in lines) / len(lines)
    )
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
    assert renyi_efficiency(observed, alpha=3) == pytest.approx(tokenization_scorer.score(pieces))


def test_stats_gives_each_file_its_vocabulary_and_counterpart(tmp_path):
    separate().save(tmp_path)
    files = [SAMPLE / name for name in ("val.en", "test.en", "val.de", "test.de")]
    found = json.loads(succeed("stats", tmp_path, *files, "--json").out)
    assert {name: (f["side"], f["comparison"]["other"]) for name, f in found.items()} == {
        str(file): (side, str(other))
        for file, side, other in zip(
            files, ["tgt", "tgt", "src", "src"], files[2:] + files[:2], strict=True
        )
    }
    quality = analyze_tokenization_quality(separate().target, sample("en", "val"))
    assert quality.items() <= found[str(files[0])].items()
    forced = succeed("stats", tmp_path, "--side", "src", files[0], "--json").out
    assert json.loads(forced)[str(files[0])]["total_tokens"] > quality["total_tokens"]
