"""An edit of our own tokenizers says what it cost."""

import re

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from mtvocab import (
    MtvocabWarning,
    analyze_corpus,
    analyze_tokenization_quality,
    import_tokenizer,
)
from support import SAMPLE, bare, multi30k, ntrex, on_sample, sample, succeed, trained
from toolkit_support import caveats


def row(printed, name):
    """The cells of a row of the table of texts."""
    (line,) = (line for line in printed.splitlines() if line.startswith(f"{name}  "))
    return re.split(r"  +", line)[1:]


def per_word(tok, lines):
    return f"{analyze_tokenization_quality(tok, lines)['avg_tokens_per_word']:.2f}"


@pytest.fixture
def byte_level(tmp_path):
    stock = Tokenizer(models.BPE())
    stock.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    stock.decoder = decoders.ByteLevel()
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=["<|end|>"], **options)
    stock.train_from_iterator(sample("en"), trainer)
    stock.save(str(tmp_path / "stock.json"))
    with caveats():
        return import_tokenizer(tmp_path / "stock.json")


def test_the_table_has_the_true_figures_of_text_that_was_held_out(capsys):
    old, french, german = on_sample(), multi30k("fr", "val")[:1000], sample("de")[:300]
    old.extend({"fr": french}, 200, old_text={"de": german}, val={"zh": ntrex("zh")[:50]})
    printed = capsys.readouterr().err
    new = old.extend(french[:900], 200, old_text=german[:270], verbose=False)
    french, german = french[900:], german[270:]
    before, after = (
        analyze_corpus(tok, {"fr": french}).texts["fr"].figures() for tok in (old, new)
    )
    assert row(printed, "fr (held out)")[:4] == [
        f"{per_word(old, french)} -> {per_word(new, french)}",
        f"{after['total_tokens'] / before['total_tokens'] - 1:+.1%}",
        f"{before['unknown_rate']:.2%} -> {after['unknown_rate']:.2%}",
        f"{before['round_trip_rate']:.1%} -> {after['round_trip_rate']:.1%}",
    ]
    changed = sum(a != b for a, b in zip(bare(old, german), bare(new, german), strict=True))
    assert row(printed, "de (old, held out)")[-1] == f"{changed / len(german):.2%}"
    assert len(row(printed, "zh (validation)")) == 4  # no tokens per word
    assert re.search(r"Tokens +800 +1,000", printed)
    assert "Held out: the last lines" in printed


def test_a_shrinking_is_not_measured_on_its_own_text(capsys):
    old, english = on_sample(), sample("en")[:100]
    old.shrink(english, only_used=True)
    new = old.shrink(english[:90], only_used=True, verbose=False)
    changed = sum(old.tokenize(line) != new.tokenize(line) for line in english[90:])
    assert row(capsys.readouterr().err, "text (held out)")[-1] == f"{changed / 10:.2%}" != "0.00%"
    old.shrink(english[:9], only_used=True)
    assert "Lines changed" not in capsys.readouterr().err


def test_nothing_is_printed_unless_verbose(capsys):
    on_sample().extend(["œœ œœ"], 2, old_text=["a"], verbose=False).shrink(
        ["a"], verbose=False, only_used=True
    )
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("settings", [{}, {"word_marker": "suffix"}])
def test_a_language_that_was_left_out_gets_a_row_and_a_warning(settings, capsys):
    german, english = sample("de"), sample("en")
    old = trained({"de": german, "en": english}, 800, **settings)
    with pytest.warns(MtvocabWarning, match=r"more tokens: 'de' \d+% more\.") as warned:
        new = old.shrink(english, val={"de": sample("de", "val")}, only_used=True)
    printed = capsys.readouterr().err
    truth = sum(map(len, bare(new, german))) / sum(map(len, bare(old, german))) - 1
    said = int(re.search(r"(\d+)% more", str(warned[0].message))[1]) / 100
    assert said == pytest.approx(truth, abs=0.03)
    assert row(printed, "de (saved frequencies)")[1].startswith(f"+{int(said * 10)}")
    assert row(printed, "en (saved frequencies)")[1] == "+0.0%"
    assert row(printed, "de (validation)")[0].endswith(per_word(new, sample("de", "val")))
    assert list(new._data().source.token_counts) == ["text"]


def test_it_says_whether_the_model_needs_training(capsys):
    with caveats() as warned:
        on_sample().shrink(sample("de"))
        printed = capsys.readouterr().err
        on_sample().shrink(vocab_size=400)
    assert "Any text in Latin script is cut as before, so a model needs no training" in printed
    assert re.search("Little could go.*vocab_size goes further", printed)
    assert ("it needs training" in capsys.readouterr().err, warned) == (True, [])


def test_the_bytes_of_a_byte_level_import_stay(byte_level):
    new = byte_level.shrink(["hello world"], keep_alphabet=False, verbose=False, only_used=True)
    assert new.decode(new.encode("hello zebra!")) == "hello zebra!"


def test_validation_text_is_measured_with_the_saved_tokenizer(byte_level, tmp_path):
    byte_level.save(tmp_path / "old")
    texts = ["--lang", f"de={SAMPLE / 'train.de'}", "--val-lang", f"de={SAMPLE / 'val.de'}"]
    printed = succeed(
        "extend", tmp_path / "old", *texts, "--add", 100, "--out", tmp_path / "new"
    ).out
    both = (per_word(each, sample("de", "val")) for each in (byte_level, tmp_path / "new"))
    assert row(printed, "de (validation)")[0] == " -> ".join(both)


def test_ids_of_an_import_can_be_composed_as_the_output_says(byte_level, capsys):
    new = byte_level.shrink(sample("en", "val"), only_used=True)
    assert "[old.original_ids[i] for i in new.original_ids]" in capsys.readouterr().err
    composed = [byte_level.original_ids[i] for i in new.original_ids]
    line = sample("en", "val")[0]
    assert [composed[i] for i in bare(new, line)] == [
        byte_level.original_ids[i] for i in bare(byte_level, line)
    ]
