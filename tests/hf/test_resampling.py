"""A dataset with dropout, under all that `datasets` can do with it."""

import functools
import pickle
import random
import warnings

import pytest
from datasets import Dataset, concatenate_datasets, interleave_datasets
from tokenizers import ByteLevelBPETokenizer

from mtvocab import (
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    encode_dataset,
    import_tokenizer,
)
from support import on_sample, sample

TEXT = Dataset.from_dict({"de": sample("de", "val")[:6], "en": sample("en", "val")[:6]})
COLUMNS = ["input_ids", "attention_mask", "labels"]


@functools.cache
def pair():
    return TranslationTokenizer(on_sample("bytes-tags"))


def into(language, p=1, text=TEXT, **options):
    """At p = 1 the pieces are single characters, so a test can tell that dropout is on."""
    source = {"de": "en", "en": "de"}[language]
    noisy = pair().with_dropout(p)
    return encode_dataset(text, noisy, src=source, tgt=language, tgt_lang=language, **options)


def called(language, p):
    source = {"de": "en", "en": "de"}[language]
    noisy = pair().with_dropout(p)
    return [dict(noisy(row[source], text_target=row[language], tgt_lang=language)) for row in TEXT]


def lists_in(rows):
    return [{name: list(map(int, row[name])) for name in COLUMNS} for row in rows]


@pytest.mark.parametrize("kind", [None, "numpy"])
def test_joined_datasets_keep_their_dropout_and_their_tags(kind):
    parts = [into("de").with_format(kind), into("en").with_format(kind)]
    german, english = called("de", 1), called("en", 1)
    assert lists_in(concatenate_datasets(parts)) == german + english
    assert lists_in(interleave_datasets(parts))[:4] == [
        german[0],
        english[0],
        german[1],
        english[1],
    ]


def test_a_joined_dataset_is_cut_afresh_in_each_epoch():
    joined = concatenate_datasets([into("de", 0.3), into("en", 0.3).shuffle(0)])
    first, second = joined[:], joined[:]
    assert first["labels"] != second["labels"]
    assert pair().batch_decode(first["labels"]) == pair().batch_decode(second["labels"])


@pytest.mark.parametrize("other", [{"p": 0.5}, {"p": 0}, {"max_length": 500}], ids=str)
def test_datasets_that_differ_are_not_joined(other):
    parts = [into("de"), into("en", **other)]
    for join in (concatenate_datasets, interleave_datasets):
        for ordered in (parts, parts[::-1]):
            with pytest.raises(MtvocabError, match="would lose their dropout"):
                join(ordered)


KEEP_DROPOUT = {
    "flatten_indices": lambda data: data.select([1, 0, *range(2, 6)]).flatten_indices(),
    "map": lambda data: data.map(lambda row: {"length": len(row["labels"])}).with_format("numpy"),
    "filter": lambda data: data.filter(lambda row: row["labels"]),
    "add_column": lambda data: data.add_column("id", range(6)),
    "cast": lambda data: data.cast(data.features),
    "shards": lambda data: concatenate_datasets([data.shard(2, 0), data.shard(2, 1)]),
    "stream": lambda data: data.to_iterable_dataset(2),
    "pickle": lambda data: pickle.loads(pickle.dumps(data)),
}


@pytest.mark.parametrize("change", KEEP_DROPOUT)
def test_what_keeps_the_dropout(change):
    with warnings.catch_warnings(action="error", category=MtvocabWarning):
        rows = lists_in(KEEP_DROPOUT[change](into("de")))
    assert sorted(rows, key=str) == sorted(called("de", 1), key=str)


def test_a_mapped_dataset_does_not_store_one_sample_for_all_epochs():
    data = into("de", 0.3).shuffle(0).flatten_indices()
    assert data[:] != data[:]


@pytest.mark.parametrize(
    "read",
    [
        lambda data: data.to_list(),
        lambda data: data.to_pandas().to_dict("records"),
        lambda data: data.with_format("arrow")[:].to_pylist(),
    ],
)
def test_what_goes_round_the_transform_gets_the_plain_ids(read):
    assert lists_in(read(into("de"))) == called("de", 0)


def test_one_column_alone_and_rows_that_are_padded():
    data, expected = into("de"), called("de", 1)
    assert data.select_columns("labels")[0] == {"labels": expected[0]["labels"]}
    assert data["attention_mask"][0] == expected[0]["attention_mask"]
    padded = pair()(TEXT["de"][0], text_target=TEXT["en"][0], padding="max_length", max_length=99)
    rows = Dataset.from_list([dict(padded)])
    assert rows.with_transform(data.format["format_kwargs"]["transform"])[0] == padded


def test_a_slice_that_needs_more_random_bytes_than_one_call_gives(monkeypatch):
    """As 110,000 pairs do, at 256 MiB. Here the limit is lower."""
    draw = random.randbytes

    def limited(size):
        if size > 8 << 20:
            raise OverflowError
        return draw(size)

    monkeypatch.setattr(random, "randbytes", limited)
    data = into("de", 0.1).select([0, 1, 2, 3, 4, 5] * 1700)
    rows = data[:]
    assert sum(map(len, pair().batch_decode(rows["input_ids"] + rows["labels"]))) * 12 > 8 << 20
    assert pair().batch_decode(rows["labels"]) == TEXT["de"][:] * 1700


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("text", [TEXT, TEXT.to_iterable_dataset()], ids=["dataset", "stream"])
def test_a_tag_adds_no_space_to_a_byte_level_source(tmp_path, text):
    stock = ByteLevelBPETokenizer()
    stock.train_from_iterator(sample("de"), 400, special_tokens=["<unk>"], show_progress=False)
    stock.save(str(tmp_path / "bytes.json"))
    tok = import_tokenizer(tmp_path / "bytes.json").extend(language_tags=["<2en>"], verbose=False)
    plain = TranslationTokenizer(tok)
    options = {"src": "de", "tgt": "en", "tgt_lang": "en"}
    expected = lists_in(encode_dataset(text, plain, **options))
    assert lists_in(encode_dataset(text, plain.with_dropout(1e-12), **options)) == expected
    noisy = lists_in(encode_dataset(text, plain.with_dropout(0.5), **options))
    assert noisy != expected
    assert [plain.decode(row["input_ids"]) for row in noisy] == TEXT["de"][:]
