import pickle

import pytest
from datasets import Dataset, DatasetDict, Features, IterableDataset, IterableDatasetDict, Value
from torch.utils.data import DataLoader
from transformers import DataCollatorForSeq2Seq

from mtvocab import (
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    encode_dataset,
    load_parallel,
)
from support import SAMPLE, on_sample, python, sample, separate

DE, EN = [*sample("de", "val"), "", " <eos> "], [*sample("en", "val"), "x", ""]
FLAT = Dataset.from_dict({"src": DE, "tgt": EN})
NESTED = Dataset.from_list(
    [{"translation": {"src": d, "tgt": e}} for d, e in zip(DE, EN, strict=True)]
)
COLUMNS = ("input_ids", "attention_mask", "labels")


def ids_of(dataset):
    rows = list(dataset)
    return {name: [row[name] for row in rows] for name in COLUMNS}


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("source_eos", [True, False])
def test_the_same_columns_as_map(batched, source_eos):
    pair = TranslationTokenizer(separate().source, separate().target, source_eos=source_eos)
    dataset = FLAT.shuffle(1)
    mapped = dataset.map(lambda b: pair(b["src"], text_target=b["tgt"]), batched=batched)
    encoded = encode_dataset(dataset, pair)
    assert (encoded.to_dict(), encoded.features) == (mapped.to_dict(), mapped.features)
    assert encoded.format == mapped.format


@pytest.mark.parametrize(
    "dataset",
    [NESTED, FLAT.to_iterable_dataset(), NESTED.to_iterable_dataset(2).map(dict)],
    ids=["translation", "stream", "untyped-stream"],
)
def test_other_kinds_of_dataset(dataset):
    pair = TranslationTokenizer(on_sample())
    kind = IterableDatasetDict if isinstance(dataset, IterableDataset) else DatasetDict
    encoded = encode_dataset(kind(train=dataset), pair)
    assert (type(encoded), type(encoded["train"])) == (kind, type(dataset))
    assert ids_of(encoded["train"]) == pair(DE, text_target=EN)
    assert ids_of(pickle.loads(pickle.dumps(encoded["train"]))) == pair(DE, text_target=EN)


def test_a_streaming_map():
    pair = separate()
    stream = FLAT.to_iterable_dataset().map(
        lambda b: pair(b["src"], text_target=b["tgt"]), batched=True
    )
    assert ids_of(stream) == pair(DE, text_target=EN)


@pytest.mark.parametrize("dataset", [FLAT, FLAT.to_iterable_dataset()], ids=["dataset", "stream"])
def test_long_pairs_are_truncated_or_dropped_and_counted(dataset):
    pair = TranslationTokenizer(on_sample(), model_max_length=24)
    whole = pair(DE, text_target=EN, verbose=False)
    fits = [
        len(s) <= 24 and len(t) <= 24
        for s, t in zip(whole["input_ids"], whole["labels"], strict=True)
    ]
    assert 0 < sum(fits) < 32
    with pytest.warns(MtvocabWarning, match=f"truncated {32 - sum(fits)} of 32"):
        cut = ids_of(encode_dataset(dataset, pair, too_long="truncate"))
    assert cut == pair(DE, text_target=EN, truncation=True)
    with pytest.warns(MtvocabWarning, match=f"dropped {32 - sum(fits)} of 32"):
        kept = ids_of(encode_dataset(dataset, pair))["labels"]
    assert kept == [labels for labels, fit in zip(whole["labels"], fits, strict=True) if fit]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (FLAT, {"src": "de"}, "no column 'de'"),
        (Dataset.from_dict({"src": ["a", "b"], "tgt": ["a", None]}), {}, "'tgt', row 2"),
        (FLAT, {"max_length": 0}, "max_length"),
        (FLAT, {"too_long": "skip"}, "too_long"),
        (DE, {}, "load_parallel"),
    ],
)
def test_mistakes(dataset, options, message):
    with pytest.raises(MtvocabError, match=message):
        encode_dataset(dataset, separate(), **options)


@pytest.mark.external
def test_a_new_process_hits_the_cache_and_workers_change_nothing(tmp_path):
    code = """
import sys
from mtvocab import *
data = load_parallel(sys.argv[1] + "/train.de", sys.argv[1] + "/train.en")
tok = JointBPETokenizer(int(sys.argv[2]))
tok.train(data, columns=["src", "tgt"])
pair = TranslationTokenizer(tok)
def encode(batch):
    return pair(batch["src"], text_target=batch["tgt"])
results = [data.map(encode, batched=True, num_proc=2), encode_dataset(data, pair)]
assert results[0].to_dict() == results[1].to_dict() == {**data.to_dict(), **encode(data[:])}
"""

    def cache_after_run(size):
        python(code, SAMPLE, size, env={"HF_HOME": str(tmp_path)})
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("cache-*.arrow")}

    first = cache_after_run(500)
    assert len(first) == 3
    assert cache_after_run(500) == first
    assert len(cache_after_run(400)) == 6


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("dataset", [FLAT, FLAT.to_iterable_dataset(2)], ids=["dataset", "stream"])
def test_dropout_is_fresh_each_epoch_and_only_for_training(dataset, workers):
    pair = separate()
    noisy = pair.with_dropout(0.2)
    noisy(DE[0])  # workers are forked from a process that has drawn random numbers
    data = encode_dataset({"train": dataset, "val": dataset}, noisy)
    assert ids_of(data["val"]) == pair(DE, text_target=EN)

    collate = DataCollatorForSeq2Seq(pair)
    loader = DataLoader(
        data["train"],
        batch_size=8,
        num_workers=workers,
        collate_fn=lambda rows: collate([{name: row[name] for name in COLUMNS} for row in rows]),
    )
    epochs = [[row for batch in loader for row in batch["labels"].tolist()] for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert sorted(pair.batch_decode(epochs[0])) == sorted(EN)


def test_dropout_never_pushes_a_pair_over_the_limit():
    pair = separate()
    whole = pair(DE, text_target=EN)
    limit = max(map(len, whole["input_ids"] + whole["labels"]))
    rows = ids_of(encode_dataset(FLAT, pair.with_dropout(0.9), max_length=limit))
    assert max(map(len, rows["input_ids"] + rows["labels"])) <= limit
    assert pair.batch_decode(rows["labels"]) == EN


@pytest.mark.filterwarnings("ignore:.*pairs")
def test_by_default_only_training_pairs_are_dropped():
    pair = TranslationTokenizer(on_sample(), model_max_length=8)
    splits = DatasetDict(train=FLAT, validation=FLAT, test=FLAT)
    whole = pair(DE, text_target=EN, verbose=False)
    fitting = [
        t for s, t in zip(whole.input_ids, whole.labels, strict=True) if max(len(s), len(t)) <= 8
    ]
    encoded = encode_dataset(splits, pair)
    assert list(encoded["train"]["labels"]) == fitting
    assert len(encoded["validation"]) == len(encoded["test"]) == len(FLAT) > len(fitting)
    assert len(encode_dataset(Dataset.from_dict(FLAT[:], split="test"), pair)) == len(FLAT)
    assert len(encode_dataset(splits, pair, too_long="drop")["test"]) == len(fitting)


@pytest.mark.filterwarnings("ignore:.*pairs")
def test_every_argument_is_part_of_the_cache_key():
    text, tok = load_parallel(SAMPLE / "val.de", SAMPLE / "val.en"), on_sample()
    pair, tagged = TranslationTokenizer(tok), on_sample("bytes-tags")
    calls = [
        (pair, {}),
        (pair, {"src": "tgt"}),
        (pair, {"tgt": "src"}),
        (pair, {"max_length": 18}),
        (pair, {"max_ratio": 1.1}),
        (TranslationTokenizer(tagged), {}),
        (TranslationTokenizer(tagged), {"tgt_lang": "de"}),
        (TranslationTokenizer(tagged, tgt_lang="en"), {}),
        (pair, {"max_length": 18, "too_long": "truncate"}),
        (
            TranslationTokenizer(tok, truncation_side="left"),
            {"max_length": 18, "too_long": "truncate"},
        ),
        (TranslationTokenizer(tok, source_eos=False), {}),
        (TranslationTokenizer(tok, on_sample("suffix")), {}),
    ]
    results = {repr(ids_of(encode_dataset(text, each, **options))) for each, options in calls}
    assert len(results) == len(calls)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", ["string", "string_view"])
def test_empty_and_uneven_pairs_are_dropped_and_counted(stream, kind):
    rows = {"src": ["Ein Hund", "", "Ein", DE[0], "Hund"], "tgt": ["A dog", "A", EN[0], EN[0], " "]}
    dataset = Dataset.from_dict(rows, Features(dict.fromkeys(rows, Value(kind))))
    options = {"drop_empty": True, "max_ratio": 3, "max_length": 6, "too_long": "drop"}
    with pytest.warns(MtvocabWarning) as caught:
        dataset = dataset.to_iterable_dataset() if stream else dataset
        kept = list(encode_dataset(dataset, separate(), **options))
    assert [row["src"] for row in kept] == ["Ein Hund"]
    messages = " ".join(str(warning.message) for warning in caught).replace(" so far", "")
    for part in ("2 of 5 pairs, for an empty", "1 of 5 pairs, for a side with over 3", "over 6"):
        assert part in messages


@pytest.mark.parametrize("stream", [False, True])
def test_a_high_unknown_rate_is_warned_of(stream):
    dataset = Dataset.from_dict({"src": ["Ein Hund"], "tgt": ["собака"]})
    with pytest.warns(MtvocabWarning, match="of the target tokens are <unk>"):
        list(encode_dataset(dataset.to_iterable_dataset() if stream else dataset, separate()))


def test_a_transform_is_seen_as_map_sees_it():
    def shouting(rows):
        return rows | {"src": [line.upper() for line in rows["src"]]}

    dataset, pair = FLAT.with_transform(shouting), TranslationTokenizer(on_sample("bytes-tags"))
    mapped = dataset.map(lambda b: pair(b["src"], text_target=b["tgt"]), batched=True)
    assert list(encode_dataset(dataset, pair)) == list(mapped)
    assert pair.decode(encode_dataset(dataset, pair.with_dropout(0.1))[0]["input_ids"]).isupper()


def test_a_dropout_dataset_takes_formats():
    pair = separate()
    data = encode_dataset(FLAT, pair.with_dropout(1))
    expected = data[0]
    for formatted in (
        data.with_format("torch"),
        data.shuffle(0).filter(lambda row: row == expected).with_format("torch"),
        encode_dataset(FLAT.with_format("torch"), pair.with_dropout(1)),
        pickle.loads(pickle.dumps(data.with_format("numpy", columns=COLUMNS))),
    ):
        assert {name: ids.tolist() for name, ids in formatted[0].items()} == expected
    assert data.with_format("torch").with_format(None)[0] == expected


def test_a_pair_at_exactly_max_ratio_stays():
    text = Dataset.from_dict({"src": ["a a", "a a a"], "tgt": ["a", "a"]})
    with pytest.warns(MtvocabWarning, match="1 of 2 pairs"):
        kept = encode_dataset(text, TranslationTokenizer(on_sample()), max_ratio=2)
    assert kept["src"][:] == ["a a"]
