"""Tables leave out tokens per word for a script without spaces."""

import json

import pytest

from mtvocab import analyze_corpus, compare, sweep
from mtvocab.analysis.scripts import is_unspaced
from mtvocab.display.tables import UNSPACED_NOTE
from support import NTREX_LANGUAGES, ntrex, on_sample, succeed, write


@pytest.fixture(scope="module")
def texts():
    return {language: ntrex(language)[:40] for language in ("en", "zh", "th")}


def test_which_real_languages_are_unspaced():
    assert [code for code in NTREX_LANGUAGES if is_unspaced(ntrex(code))] == ["zh", "ja", "th"]
    assert not is_unspaced([]) and not is_unspaced(["", "12"])


def test_statistics_and_comparisons(texts):
    tok = on_sample("bytes-tags")
    stats, compared = analyze_corpus(tok, texts), compare({"it": tok}, texts)
    for result, figures in ((stats, stats.texts), (compared, compared.tokenizers["it"])):
        assert [text.unspaced for text in figures.values()] == [False, True, True]
        shown = [f" {text.avg_tokens_per_word:.2f} " in str(result) for text in figures.values()]
        assert shown == [True, False, False]
        assert UNSPACED_NOTE in str(result)
    assert "Tokens per word  " not in str(analyze_corpus(tok, {"zh": texts["zh"]}))
    assert UNSPACED_NOTE not in str(analyze_corpus(tok, {"en": texts["en"]}))


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("languages", [["en", "zh"], ["en", "zh", "th"]])
def test_a_sweep(texts, languages):
    result = sweep({name: texts[name] for name in languages}, [800], verbose=False)
    per_word = result.rows[0].tokens_per_word
    assert [name for name in languages if f"{per_word[name]:.2f} " in str(result)] == ["en"]
    assert json.loads(json.dumps(result.as_dict()))["unspaced"] == languages[1:]


def test_the_summary_of_training(texts, tmp_path):
    files = [f"{name}={write(tmp_path / name, chr(10).join(texts[name]))}" for name in texts]
    printed = succeed("train", "--lang", *files, "--vocab-size", 900, "--out", tmp_path / "t").out
    _, english, chinese, thai, note, *_ = printed.splitlines()
    assert ["." in row for row in (english, chinese, thai)] == [True, False, False]
    assert note == UNSPACED_NOTE
