"""What earlier releases gave, which must not change. Never regenerate these values or files."""

import functools
import hashlib
import json
import pickle
import platform
import random
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset
from datasets.fingerprint import Hasher
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from mtvocab import JointBPETokenizer, TranslationTokenizer, Vocab, encode_dataset
from mtvocab.training import tally, thinning
from support import NTREX_LANGUAGES, PIPELINES, multi30k, ntrex, on_sample, sample, trained

SAVED = Path(__file__).parent / "saved"
SOURCES, TARGETS = ["<2de> Ein Hund [x] läuft.", "", "<eos>"], ["A dog runs.", "[x]", "<eos> ü"]


def captions():
    return {"de": multi30k("de")[:3000], "en": multi30k("en")[:9000]}


def news():
    return {language: ntrex(language)[:300] for language in NTREX_LANGUAGES}


def awkward():
    odd = ["<2de> x<2de>y >>en<< eng_Latn. <eos> a</w>b <0x41> ▁a▁ ﬁ e\u0301 " + "z" * 600] * 3
    return sample("de") + sample("en") + odd


FIRST_PIPELINES = {
    name: PIPELINES[name]
    for name in ("default", "suffix", "suffix-tags", "bytes-tags", "nfkc-lower", "raw")
}
THINNED = [(thinning, "budget", lambda _: 150_000)]
SPILLED = [(tally, "MAX_WORDS_IN_MEMORY", 2000)]
TRAININGS = {  # text, size, settings, lowered limits
    **{name: (awkward, 900, settings, []) for name, settings in FIRST_PIPELINES.items()},
    "news": (news, 6000, {"character_coverage": 0.999}, []),
    "news-suffix": (news, 6000, {"word_marker": "suffix"}, []),
    "thinned": (captions, 3000, {}, THINNED),
    "thinned-suffix": (captions, 3000, {"word_marker": "suffix"}, THINNED),
    "thinned-to-the-threshold": (captions, 20_000, {"min_frequency": 5}, THINNED),
    "spilled": (captions, 3000, {}, SPILLED),
    "spilled-and-thinned": (captions, 3000, {}, SPILLED + THINNED),
    "weights": (captions, 3000, {"train": {"weights": {"de": 2.5}}}, []),
    "temperature": (captions, 3000, {"train": {"temperature": 5}}, THINNED),
}


def digest_of(name, patch):
    text, size, settings, limits = TRAININGS[name]
    for limit in limits:
        patch.setattr(*limit)
    tok = trained(text(), size, **settings)
    return hashlib.sha256(json.dumps([list(tok.token_to_id), tok.merges]).encode()).hexdigest()


@pytest.mark.filterwarnings("ignore:The text has over", "ignore:.* hold a no-break")
@pytest.mark.parametrize("name", TRAININGS)
def test_the_same_text_and_settings_give_the_same_tokens_and_merges(monkeypatch, name):
    assert digest_of(name, monkeypatch) == json.loads((SAVED / "digests.json").read_text())[name]


@pytest.mark.parametrize("folder", sorted(SAVED.glob("v[2-9]/*/")), ids=lambda path: path.name)
def test_a_folder_is_saved_again_as_its_release_saved_it(tmp_path, folder):
    TranslationTokenizer.load(folder).save(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert json.loads((tmp_path / name).read_text()) == json.loads((folder / name).read_text())


def test_what_it_was_made_from_is_kept_and_needs_no_new_format(tmp_path):
    made_from = {"digest": "0", "files": {"a.txt": 1}}
    data = on_sample()._data()
    tok = JointBPETokenizer._from_data(
        replace(data, source=replace(data.source, made_from=made_from))
    )
    TranslationTokenizer(on_sample(), tok).save_pretrained(tmp_path)
    pair = pickle.loads(pickle.dumps(TranslationTokenizer.load(tmp_path)))
    assert (pair._data().source.made_from, pair._data().target.made_from) == ({}, made_from)
    config = json.loads((tmp_path / "target" / "tokenizer_config.json").read_text())
    assert config["mtvocab"]["format_version"] == 1


def behaviour(tok):
    batch = tok(SOURCES, text_target=TARGETS, padding=True, truncation=True)
    return {
        "batch": dict(batch),
        "decoded": tok.batch_decode(batch["labels"]),
        "size": len(tok),
        "mask_token": tok.mask_token,
        "original_ids": tok.original_ids,
        "min_frequency": getattr(tok, "target", tok).min_frequency,
    }


def unpickled(name):
    return pickle.loads((SAVED / "pickles" / f"{name}.pickle").read_bytes())


def expected(name):
    return json.loads((SAVED / "pickles" / "expected.json").read_text())[name]


@pytest.mark.parametrize("name", ["joint", "imported", "pair", "separate"])
def test_a_pickled_tokenizer_works_and_saves(tmp_path, name):
    tok = unpickled(name)
    tok.save(tmp_path)
    for each in (tok, pickle.loads(pickle.dumps(tok)), type(tok).load(tmp_path)):
        assert behaviour(each) == expected(name)
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    assert config["mtvocab"]["format_version"] == 1


def test_an_untrained_pickle_trains():
    tok = unpickled("untrained")
    tok.train(sample("de"), verbose=False)
    assert tok.merges == trained(sample("de"), 200, lowercase=True).merges


def test_pickled_dropout_is_still_on():
    pair, line = unpickled("dropout"), sample("de", "val")[0]
    assert len(pair.tokenize(line)) > len(pair.source.tokenize(line))
    rows = Dataset.from_dict({"input_ids": [line], "labels": [line]})
    assert rows.with_transform(unpickled("dropout-transform"))[0] == pair(line, text_target=line)


@pytest.mark.filterwarnings("ignore:.*truncated")
def test_what_a_pickled_stream_maps_with():
    text = Dataset.from_dict({"src": sample("de", "val")[:2], "tgt": sample("en", "val")[:2]})
    stream = text.to_iterable_dataset().with_format("arrow")
    encoded = stream.map(unpickled("stream-function"), batched=True, with_indices=True)
    assert list(encoded.with_format(None)) == expected("stream")


def test_a_pickled_vocab():
    assert unpickled("vocab") == Vocab(["a", "b"], [2, 1])


# The second release: pickles of its tokenizers, datasets and results, and its fingerprints.

SECOND = SAVED / "second-release"
FROZEN = json.loads((SECOND / "expected.json").read_text())
TEXT = {"de": sample("de", "val")[:3], "en": sample("en", "val")[:3]}
DATASET_OPTIONS = {
    "plain": {"src": "de", "tgt": "en"},
    "filtered": {"src": "de", "tgt": "en", "max_length": 30, "drop_empty": True, "max_ratio": 3},
    "directions": {"directions": "all"},
}


@functools.cache
def made_now():
    """The tokenizers of the second release's pickles, made again by the same calls."""
    text = {"de": sample("de")[:40], "en": sample("en")[:40]}
    joint = trained(text, 110, language_tags="auto", symbols=["[x]"], model_max_length=40)
    suffix = trained(text["en"], 90, word_marker="suffix", lowercase=True)
    pair = TranslationTokenizer(joint, tgt_lang="en")
    return {
        "untrained": JointBPETokenizer(200, split_digits=True),
        "joint": joint,
        "pair": pair,
        "separate": TranslationTokenizer(joint, suffix, source_eos=True),
        "dropout": pair.with_dropout(0.3),
    }


def second(name):
    return pickle.loads((SECOND / f"{name}.pickle").read_bytes())


def libraries():
    names = ("datasets", "dill", "numpy", "pyarrow", "tokenizers", "transformers")
    return {"python": platform.python_version_tuple()[1], **{n: version(n) for n in names}}


def require_the_frozen_libraries():
    if libraries() != FROZEN["libraries"]:
        pytest.skip("the libraries' own share of this value has changed with their versions")


@pytest.mark.parametrize("name", ["joint", "pair", "separate"])
def test_a_tokenizer_of_the_second_release_works_and_saves(tmp_path, name):
    tok = second(name)
    tok.save(tmp_path)
    for each in (tok, made_now()[name], type(tok).load(tmp_path)):
        assert behaviour(each) == FROZEN["behaviour"][name]
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    assert config["mtvocab"]["format_version"] == 2


def seeded(read):
    state = random.getstate()
    random.seed(0)
    try:
        return read()
    finally:
        random.setstate(state)


def test_dropout_of_the_second_release_draws_the_same_pieces():
    for pair in (second("dropout"), made_now()["dropout"]):
        call = functools.partial(pair, TEXT["de"], text_target=TEXT["en"])
        assert seeded(call) == FROZEN["dropout-call"]


def test_the_transform_of_a_dataset_with_dropout():
    tagged = [f"<2en> {line}" for line in TEXT["de"]]
    rows = Dataset.from_dict({"input_ids": tagged, "labels": TEXT["en"]})
    rows.set_transform(second("dropout-transform"))
    assert seeded(lambda: rows[:]) == FROZEN["dropout-dataset"]


def test_what_a_stream_of_the_second_release_maps_with():
    stream = Dataset.from_dict(TEXT).to_iterable_dataset().with_format("arrow")
    encoded = stream.map(second("stream-function"), batched=True, with_indices=True)
    assert list(encoded.with_format(None)) == FROZEN["stream"]


def test_whole_datasets_of_the_second_release():
    require_the_frozen_libraries()
    noisy = second("dropout-dataset")
    assert seeded(lambda: noisy[:]) == FROZEN["dropout-dataset"]
    for name in ("input_ids", "labels"):
        decode = made_now()["pair"].decode
        assert decode(noisy[name][0]) == decode(FROZEN["dropout-dataset"][name][0])
    assert noisy.shuffle(0).with_format("numpy")[0]["labels"].dtype.kind == "i"
    assert list(second("stream")) == FROZEN["stream"]


def holds(now, then):
    """Whether `now` has every value of `then`. A result may gain keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", ["sweep", "comparison", "corpus-stats"])
def test_a_pickled_result_keeps_its_figures_and_prints(name):
    result = second(name)
    assert holds(json.loads(json.dumps(result.as_dict())), FROZEN["results"][name])
    assert len(str(result).splitlines()) > 2


def test_a_pickled_sweep_saves_a_size(tmp_path):
    second("sweep").save(tmp_path, 80)
    assert len(JointBPETokenizer.load(tmp_path)) == 80


def test_the_other_pickled_results():
    verdict = second("verdict")
    assert not verdict
    assert [vars(difference) for difference in verdict.differences] == FROZEN["differences"]
    assert "other IDs" in str(verdict).splitlines()[0]
    assert "▁" in str(second("segmentation"))
    assert "110" in str(second("vocabulary-stats"))


def our_share(value):
    """What `datasets` hashes of `value`, without the attributes and formats of other libraries."""
    if isinstance(value, Tokenizer):
        return hashlib.sha256(json.dumps(sorted(value.get_vocab().items())).encode()).hexdigest()
    if isinstance(value, np.ndarray):
        return [str(value.dtype), int(value.sum())]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(our_share, value)]
    if isinstance(value, dict):
        return {key: our_share(each) for key, each in value.items()}
    if not type(value).__module__.startswith("mtvocab"):
        return value
    state = dict(value.__getstate__())
    if isinstance(value, PreTrainedTokenizerFast):
        stock = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(value._tokenizer.model))
        state = {key: state[key] for key in state.keys() - vars(stock).keys()}
    if "backend" in state:
        state["backend"] = Tokenizer.from_str(state["backend"])
    return {f"{type(value).__module__}.{type(value).__name__}": our_share(state)}


def encoder_behind(dataset):
    return dataset.format["format_kwargs"]["transform"].encoder


def shares():
    noisy = encode_dataset(Dataset.from_dict(TEXT), made_now()["dropout"], src="de", tgt="en")
    return our_share({**made_now(), "encoder": encoder_behind(noisy)})


def test_our_share_of_the_fingerprints_is_as_released():
    """A change here empties the `datasets` cache of every user who upgrades."""
    assert shares() == FROZEN["shares"]


def fingerprints():
    text, found = Dataset.from_dict(TEXT), {}
    for name, tok in made_now().items():
        found[name] = Hasher.hash(tok)
        if name in ("pair", "separate"):
            found[f"map {name}"] = text.map(tok, input_columns="de")._fingerprint
            for how, options in DATASET_OPTIONS.items():
                found[f"{how} {name}"] = encode_dataset(text, tok, **options)._fingerprint
    return found


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
def test_the_fingerprints_are_as_released():
    require_the_frozen_libraries()
    assert fingerprints() == FROZEN["fingerprints"]
