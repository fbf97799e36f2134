import json

import pytest
from IPython.core.formatters import DisplayFormatter

from mtvocab import analyze_corpus, compare, sweep
from mtvocab.analysis.tables import UNSPACED_NOTE, Table
from support import ntrex, on_sample, sample, succeed, write


def test_columns_line_up_by_the_cells_that_a_terminal_gives_each_character():
    rows = [["山川", "1"], ["e\u0301", "2"], ["a\xa0", "3"]]
    assert Table(["", "n"], rows).text().splitlines()[1:] == [
        "山川   1",
        "e\u0301      2",
        "a\\xa0  3",
    ]


def test_cells_stay_the_text_that_they_are():
    rows = [["007", "1e5"], [" 1.50", "nan"], ["\x01", "True"], ["\x1b[1m", "a\nb"]]
    assert Table(["", "0.10"], rows).text().splitlines() == [
        "         0.10",
        "007       1e5",
        " 1.50     nan",
        r"\x01     True",
        r"\x1b[1m  a\nb",
    ]


def test_ipython_shows_results_as_tables():
    stats = analyze_corpus(on_sample(), {"de": sample("de", "val")})
    shown, _ = DisplayFormatter().format(stats)
    assert shown == {"text/plain": str(stats), "text/html": stats._repr_html_()}


@pytest.fixture(scope="module")
def texts():
    return {language: ntrex(language)[:40] for language in ("en", "zh", "th")}


def test_statistics_and_comparisons_leave_out_tokens_per_word_without_spaces(texts):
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
def test_a_sweep_leaves_them_out(texts, languages):
    result = sweep({name: texts[name] for name in languages}, [800], verbose=False)
    per_word = result.rows[0].tokens_per_word
    assert [name for name in languages if f"{per_word[name]:.2f} " in str(result)] == ["en"]
    assert json.loads(json.dumps(result.as_dict()))["unspaced"] == languages[1:]


def test_the_summary_of_training_leaves_them_out(texts, tmp_path):
    files = [f"{name}={write(tmp_path / name, chr(10).join(texts[name]))}" for name in texts]
    printed = succeed("train", "--lang", *files, "--vocab-size", 900, "--out", tmp_path / "t").out
    _, english, chinese, thai, note, *_ = printed.splitlines()
    assert ["." in row for row in (english, chinese, thai)] == [True, False, False]
    assert note == UNSPACED_NOTE
