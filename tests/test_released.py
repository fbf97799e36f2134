"""What earlier releases gave, which must not change. Never regenerate these values or files."""

import hashlib
import json
import pickle
from pathlib import Path

import pytest
from datasets import Dataset

from mtvocab import Vocab
from mtvocab.training import tally, thinning
from support import NTREX_LANGUAGES, PIPELINES, multi30k, ntrex, sample, trained

SAVED = Path(__file__).parent / "saved"
SOURCES, TARGETS = ["<2de> Ein Hund [x] läuft.", "", "<eos>"], ["A dog runs.", "[x]", "<eos> ü"]


def captions():
    return {"de": multi30k("de")[:3000], "en": multi30k("en")[:9000]}


def news():
    return {language: ntrex(language)[:300] for language in NTREX_LANGUAGES}


def awkward():
    odd = ["<2de> x<2de>y >>en<< eng_Latn. <eos> a</w>b <0x41> ▁a▁ ﬁ e\u0301 " + "z" * 600] * 3
    return sample("de") + sample("en") + odd


FIRST_PIPELINES = {name: PIPELINES[name] for name in PIPELINES if name != "symbols"}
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


@pytest.mark.filterwarnings("ignore:The text has over")
@pytest.mark.parametrize("name", TRAININGS)
def test_the_same_text_and_settings_give_the_same_tokens_and_merges(monkeypatch, name):
    assert digest_of(name, monkeypatch) == json.loads((SAVED / "digests.json").read_text())[name]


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
