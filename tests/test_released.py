"""What earlier releases gave, which must not change. Never regenerate these values or files."""

import hashlib
import json
from pathlib import Path

import pytest

from mtvocab.training import counting, merging
from support import NTREX_LANGUAGES, PIPELINES, multi30k, ntrex, sample, trained

SAVED = Path(__file__).parent / "saved"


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
RELEASED_DEFAULTS = {"byte_fallback": False, "keep_unicode_spaces": False}
THINNED = [(merging, "budget", lambda _: 150_000)]
SPILLED = [(counting, "MAX_WORDS_IN_MEMORY", 2000)]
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
    tok = trained(text(), size, **RELEASED_DEFAULTS | settings)
    return hashlib.sha256(json.dumps([list(tok.token_to_id), tok.merges]).encode()).hexdigest()


@pytest.mark.parametrize("name", TRAININGS)
def test_the_same_text_and_settings_give_the_same_tokens_and_merges(monkeypatch, name):
    assert digest_of(name, monkeypatch) == json.loads((SAVED / "digests.json").read_text())[name]
