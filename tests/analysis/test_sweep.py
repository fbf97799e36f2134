import json

import pytest

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    analyze_corpus,
    sweep,
)
from mtvocab.training import merging
from support import (
    NTREX_LANGUAGES,
    PIPELINES,
    SAMPLE,
    SAMPLE_ARGS,
    files_in,
    multi30k,
    ntrex,
    sample,
    shared,
    succeed,
    trained,
)

TEXTS = {"src": sample("de"), "tgt": sample("en")}
VAL = {"val_src": sample("de", "val"), "val_tgt": sample("en", "val")}


SETTINGS = {
    **{name: PIPELINES[name] for name in ("default", "suffix", "bytes-tags")},
    "pieces": {
        "symbols": ("<b>", "Ein", "ing"),
        "required_characters": "€+",
        "split_digits": True,
        "max_token_length": 4,
    },
}


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.external
def test_each_size_equals_a_tokenizer_trained_at_that_size(tmp_path, settings):
    result = sweep(*TEXTS.values(), [800, 1200, 9000], **VAL, **settings, embedding_dim=10)
    assert len(result.rows) == 6
    for row in result.rows:
        if row.separate:
            halves = [trained({side: TEXTS[side]}, row.size // 2, **settings) for side in TEXTS]
            direct = TranslationTokenizer(*halves)
        else:
            halves = [trained(TEXTS, row.size, **settings)] * 2
            direct = TranslationTokenizer(halves[0])
        direct.save(tmp_path / "direct")
        result.save(tmp_path / "swept", row.size, separate=row.separate)
        assert files_in(tmp_path / "swept") == files_in(tmp_path / "direct")
        assert row.embedding_parameters == 10 * sum(map(len, set(halves)))
        for side, tok in zip(TEXTS, halves, strict=True):
            stats = analyze_corpus(tok, {side: VAL[f"val_{side}"]}).texts[side]
            assert row.tokens_per_word[side] == pytest.approx(stats.avg_tokens_per_word)
            assert row.tokens_per_sentence[side] == pytest.approx(stats.avg_tokens_per_sentence)
            assert row.length_95[side] == stats.length_percentiles["95"]


def test_automatic_tags_are_those_of_all_languages(tmp_path):
    texts = {"en": sample("en"), "de": sample("de")}
    result = sweep(texts, [600, 900], val=texts, language_tags="auto")
    result.save(tmp_path / "swept", 600)
    TranslationTokenizer(trained(texts, 600, language_tags="auto")).save(tmp_path / "direct")
    assert files_in(tmp_path / "swept") == files_in(tmp_path / "direct")
    result.save(tmp_path / "separate", 600, separate=True)
    pair = TranslationTokenizer.load(tmp_path / "separate")
    assert pair.tokenize("A dog", tgt_lang="de")[0] == "<2de>"


def test_multi30k_prefixes(tmp_path):
    texts = multi30k("de"), multi30k("en")
    sweep(*texts, [2000, 16000], **VAL).save(tmp_path, 2000)
    assert JointBPETokenizer.load(tmp_path).merges == trained(texts[0] + texts[1], 2000).merges


def test_rare_tokens_leave_out_reserved_ones_and_building_blocks():
    # Up to three merges make ▁abc. The next ones make ▁cb, which occurs only 99 times.
    text = ["abc"] * 500 + ["cb"] * 99 + ["a", "b", "c"] * 50
    with pytest.warns(MtvocabWarning, match="left out"):
        result = sweep(text, ["a"], [266, 267, 280], val_src=["abc"], byte_fallback=True)
    assert {row.size: row.rare_share > 0 for row in result.rows if not row.separate} == {
        266: False,
        267: True,
        280: True,
    }


@pytest.mark.parametrize(("pairs", "best"), [(2, 250), (30, 1000), (360, 2000)])
def test_more_text_gets_a_larger_size(tmp_path, pairs, best):
    texts = {"src": sample("de")[:pairs], "tgt": sample("en")[:pairs]}
    result = sweep(texts, [100, 250, 1000, 2000], min_frequency=1)
    assert result.recommended() == best
    assert f"Recommended: {best:,} joint" in str(result)


def test_multi30k_gets_the_size_that_scores_best(tmp_path):
    files = [shared(f"multi30k/train.{language}.gz") for language in ("de", "en")]
    result = succeed("sweep", "--src", files[0], "--tgt", files[1], "--out", tmp_path)
    assert "Recommended: 8,000 joint" in result.out
    assert "No held-out text" in result.err
    assert len(JointBPETokenizer.load(tmp_path)) == 8000


def test_a_large_alphabet_and_many_languages_get_room():
    def recommended(*languages):
        texts = {language: ntrex(language) for language in languages}
        return sweep(texts, [2000, 4000, 6000, 8000, 12000, 16000], verbose=False).recommended()

    assert recommended("en", "de") == 4000
    assert recommended("en", "zh") == 6000
    assert recommended(*NTREX_LANGUAGES) >= 8000


def test_json_and_saving_a_chosen_size(tmp_path):
    arguments = ["--sizes", "800", "--vocab-size", 400, "--separate", "--out", tmp_path, "--json"]
    found = json.loads(
        succeed("sweep", *SAMPLE_ARGS, "--val-src", SAMPLE / "val.de", *arguments).out
    )
    assert [row["size"] for row in found["rows"]] == [400, 400, 800, 800]
    assert (found["held_out"], found["recommended"]) == (True, 800)
    assert len(TranslationTokenizer.load(tmp_path).target) == 200


def test_saved_settings_say_when_train_would_differ(tmp_path, monkeypatch):
    def record(sizes):
        sweep(*TEXTS.values(), sizes, **VAL).save(tmp_path, 300)
        return json.loads((tmp_path / "tokenizer_config.json").read_text())["mtvocab"]

    monkeypatch.setattr(merging, "budget", lambda size: 70 * size)
    assert "thinned sweep" in record([300, 400])["note"]
    assert record([300, 999])["settings"]["exact"]


@pytest.mark.parametrize("sizes", [[], [8000.5], ["many"], [10**9]])
def test_bad_sizes(sizes):
    with pytest.raises(MtvocabError, match="sizes cannot be"):
        sweep(*TEXTS.values(), sizes)
