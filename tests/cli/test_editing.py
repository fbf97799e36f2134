import pytest
from transformers import AutoModelForSeq2SeqLM, MarianConfig

from mtvocab import JointBPETokenizer, TranslationTokenizer
from support import SAMPLE, cli, multi30k, on_sample, sample, separate, shared, succeed, tiny_model


@pytest.fixture
def folder(tmp_path):
    on_sample().save(tmp_path / "tok")
    return tmp_path / "tok"


def test_extend_gives_what_python_gives_and_says_what_it_did(folder, tmp_path):
    french = shared("multi30k/val.fr.gz")
    result = succeed(
        *["extend", folder, "--lang", f"fr={french}", "--add", 200, "--out", tmp_path / "new"],
        *["--language-tags", "auto", "--symbols", "<b>", "--old-text", SAMPLE / "train.de"],
        *["--val-lang", f"fr={shared('multi30k/test.fr.gz')}"],
    )
    reserved = {"language_tags": ["<2fr>"], "symbols": ["<b>"]}
    expected = on_sample().extend(multi30k("fr", "val"), 200, **reserved, verbose=False)
    assert JointBPETokenizer.load(tmp_path / "new").token_to_id == expected.token_to_id
    for part in ("Added 202", "Before  After", "text (old)", "Lines changed", "fr (validation)"):
        assert part in result.out


def test_extend_from_counts_or_without_text(folder, tmp_path):
    succeed("count", shared("multi30k/val.fr.gz"), "--out", table := tmp_path / "fr.parquet")
    result = succeed("extend", folder, "--counts", table, "--add", 50, "--out", tmp_path / "a")
    assert "can change how old text is cut" in result.out
    succeed("extend", tmp_path / "a", "--required-characters", "¥", "--out", tmp_path / "b")
    assert JointBPETokenizer.load(tmp_path / "b").token_to_id["¥"] == 850


def test_shrink_to_a_text_or_a_size(folder, tmp_path):
    result = succeed("shrink", folder, SAMPLE / "train.en", "--out", tmp_path / "text")
    expected = on_sample().shrink(sample("en"), verbose=False)
    assert JointBPETokenizer.load(tmp_path / "text").original_ids == expected.original_ids
    assert "cut as before" in result.out
    succeed("shrink", folder, "--vocab-size", 300, "--out", tmp_path / "size")
    assert len(JointBPETokenizer.load(tmp_path / "size")) == 300


def test_the_model_comes_along(tmp_path):
    old, model = separate(), tiny_model(MarianConfig, **separate().model_config())
    old.save(tmp_path / "old")
    model.save_pretrained(tmp_path / "old")
    arguments = ["shrink", tmp_path / "old", "--side", "tgt", "--vocab-size", 200, "--out"]
    assert "--with-model" in succeed(*arguments, tmp_path / "alone").out
    succeed(*arguments, tmp_path / "new", "--with-model")
    new = TranslationTokenizer.load(tmp_path / "new")
    adapted = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "new")
    new.check_model(adapted)
    assert adapted.lm_head.weight.equal(model.lm_head.weight[new.target.original_ids])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["extend"], 2, "nothing to add"),
        (["extend", "--symbols", "<b>", "--with-model"], 1, "holds no model"),
        (["shrink", "--vocab-size", 9], 1, "too small"),
    ],
)
def test_mistakes_write_nothing(folder, tmp_path, arguments, status, message):
    result = cli(arguments[0], folder, *arguments[1:], "--out", tmp_path / "new")
    assert (result.status, message in result.err) == (status, True)
    assert not (tmp_path / "new").exists()
