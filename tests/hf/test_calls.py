"""Calls with a tag for each row, and calls with dropout that are more than a list of sentences."""

import random

import pytest
from datasets import Dataset

from mtvocab import MtvocabError, MtvocabWarning, TranslationTokenizer, encode_dataset
from support import on_sample, sample

TEXTS, LANGUAGES = [*sample("de", "val")[:3], "", "Hund"], ["de", "en", "de", "en", ">>en<<"]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dropout", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding": True},
        {"padding": True, "pad_to_multiple_of": 8, "return_special_tokens_mask": True},
        {"padding": "max_length", "max_length": 9},
        {"padding": True, "truncation": True, "max_length": 6},
    ],
    ids=str,
)
def test_each_row_gets_its_own_tag(side, dropout, options):
    sides = {"padding_side": side, "truncation_side": side}
    pair = TranslationTokenizer(on_sample("bytes-tags"), source_eos=True, **sides)
    pair = pair.with_dropout(dropout)
    batch = pair(TEXTS, text_target=TEXTS, tgt_lang=LANGUAGES, **options)
    for row, language in enumerate(LANGUAGES):
        alike = pair(TEXTS, text_target=TEXTS, tgt_lang=language, **options)
        assert {key: batch[key][row] for key in batch} == {key: alike[key][row] for key in alike}
        assert batch.tokens(row) == alike.tokens(row)


def test_the_rows_that_overflow_get_the_tag_of_their_source():
    pair = TranslationTokenizer(on_sample("bytes-tags"))
    options = {"truncation": True, "max_length": 5, "return_overflowing_tokens": True}
    batch = pair(TEXTS[:2], tgt_lang=("de", "en"), padding=True, return_tensors="np", **options)
    assert len(batch["input_ids"]) > 2
    assert (batch["input_ids"][:, 0] == 4 + batch["overflow_to_sample_mapping"]).all()


def test_a_column_of_languages_in_map():
    pair = TranslationTokenizer(on_sample("bytes-tags"))
    data = Dataset.from_dict({"src": TEXTS, "tgt_lang": LANGUAGES})
    data = data.map(lambda rows: pair(rows["src"], tgt_lang=rows["tgt_lang"]), batched=True)
    assert [ids[0] for ids in data["input_ids"]] == [4, 5, 4, 5, 5]
    assert pair(TEXTS, tgt_lang=data["tgt_lang"])["input_ids"] == data["input_ids"][:]


@pytest.mark.parametrize(
    ("text", "languages", "message"),
    [
        (TEXTS, ["de", "en"], "2 languages for 5 sources"),
        ("Hund", ["de", "en"], "2 languages for 1 sources"),
        (TEXTS[:2], ["de", "fr"], "'fr' names no"),
        (TEXTS[:2], ["de", None], "None names no"),
    ],
)
def test_languages_that_do_not_fit_the_rows(text, languages, message):
    with pytest.raises(MtvocabError, match=message):
        TranslationTokenizer(on_sample("bytes-tags"))(text, tgt_lang=languages)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("saved", "given"), [(None, "en"), ("en", None)])
def test_a_tag_for_another_language_than_the_targets_is_refused(stream, saved, given):
    pair = TranslationTokenizer(on_sample("bytes-tags"), tgt_lang=saved)
    data = Dataset.from_dict({"en": ["A dog."], "de": ["Ein Hund."]})
    data = data.to_iterable_dataset() if stream else data
    with pytest.raises(MtvocabError, match=r"column 'de', but .* start the sources with >>en<<"):
        list(encode_dataset(data, pair, src="en", tgt="de", tgt_lang=given))


def test_split_words_keep_their_symbols_and_follow_the_seed():
    pair, words = TranslationTokenizer(on_sample("symbols")), ["Ein", "<b>", "Hund{0}"]
    batch = pair.with_dropout(1)(words, is_split_into_words=True)
    assert batch.tokens() == [*"▁Ein▁", "<b>", *"▁Hund", "{0}", "<eos>"]
    assert batch.word_ids() == [0] * 4 + [1] * 2 + [2] * 6 + [None]
    noisy, results = pair.with_dropout(0.5), []
    for _ in range(2):
        random.seed(0)
        results.append(noisy([line.split() for line in TEXTS[:3]], is_split_into_words=True))
    assert results[0] == results[1]
    assert pair.batch_decode(results[0]["input_ids"]) == TEXTS[:3]


def test_offsets_and_a_second_text_are_refused_where_dropout_would_break_a_symbol():
    noisy = TranslationTokenizer(on_sample("symbols")).with_dropout(0.1)
    with pytest.raises(MtvocabError, match="would break up the symbol '<b>'"):
        noisy("Ein <b>", return_offsets_mapping=True)
    with pytest.raises(MtvocabError, match="would break up the symbol '<b>'"):
        noisy(["Ein"], ["<b>"], text_target=["A"])
    with pytest.warns(MtvocabWarning, match="does not follow the seed"):
        assert noisy("Ein", return_offsets_mapping=True)["offset_mapping"][-2][1] == 3


@pytest.mark.filterwarnings("ignore:With split_special_tokens=False, dropout does not follow")
@pytest.mark.parametrize("dropout", [0, 1])
def test_a_call_can_ask_for_typed_special_tokens(dropout):
    pair = TranslationTokenizer(on_sample("bytes-tags")).with_dropout(dropout)
    batch = pair(["<eos>", "<bos>"], tgt_lang=["de", "en"], split_special_tokens=False)
    assert batch["input_ids"] == [[4, 3, 3], [5, 2, 3]]
