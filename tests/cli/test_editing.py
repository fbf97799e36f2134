"""What the two commands take and write, and what they refuse."""

import json
import shutil

import pytest
import transformers as hf

from checkpoints import cuts, load
from mtvocab import JointBPETokenizer, TranslationTokenizer
from support import (
    SAMPLE,
    cli,
    files_in,
    multi30k,
    on_sample,
    sample,
    separate,
    shared,
    succeed,
    tiny_model,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

ENGLISH = SAMPLE / "val.en"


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
    expected = on_sample().extend(
        multi30k("fr", "val"), 200, **reserved, old_text=sample("de"), verbose=False
    )
    assert JointBPETokenizer.load(tmp_path / "new").token_to_id == expected.token_to_id
    for part in (
        "Added 202",
        "Before  After",
        "text (old, held out)",
        "Lines changed",
        "fr (validation)",
    ):
        assert part in result.out


def test_extend_from_counts_or_without_text(folder, tmp_path):
    succeed("count", shared("multi30k/val.fr.gz"), "--out", table := tmp_path / "fr.parquet")
    result = succeed("extend", folder, "--counts", table, "--add", 50, "--out", tmp_path / "a")
    assert "can change how old text is cut" in result.out
    succeed("extend", tmp_path / "a", "--required-characters", "¥", "--out", tmp_path / "b")
    assert JointBPETokenizer.load(tmp_path / "b").token_to_id["¥"] == 850


def test_shrink_to_a_text_or_a_size(folder, tmp_path):
    result = succeed(
        "shrink", folder, SAMPLE / "train.en", "--out", tmp_path / "text", "--only-used"
    )
    expected = on_sample().shrink(sample("en"), verbose=False, only_used=True)
    assert JointBPETokenizer.load(tmp_path / "text").original_ids == expected.original_ids
    assert "cut as before" in result.out
    succeed("shrink", folder, "--vocab-size", 300, "--out", tmp_path / "size")
    assert len(JointBPETokenizer.load(tmp_path / "size")) == 300


def test_the_model_comes_along(tmp_path):
    old, model = separate(), tiny_model(hf.MarianConfig, **separate().model_config())
    old.save(tmp_path / "old")
    model.save_pretrained(tmp_path / "old")
    arguments = ["shrink", tmp_path / "old", "--side", "tgt", "--vocab-size", 200, "--out"]
    assert "--with-model" in succeed(*arguments, tmp_path / "alone").out
    succeed(*arguments, tmp_path / "new", "--with-model")
    new = TranslationTokenizer.load(tmp_path / "new")
    adapted = hf.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "new")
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


def changed_copy(folder, tmp_path, name, **settings):
    copy = shutil.copytree(folder, tmp_path / "original")
    old = json.loads((copy / name).read_text()) if (copy / name).exists() else {}
    write(copy / name, json.dumps(old | settings))
    return copy


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("adapter_config.json", {"peft_type": "LORA"}, "Merge the adapters first"),
        ("config.json", {"quantization_config": {"quant_method": "gptq"}}, "is quantised"),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "remote code"),
        ("config.json", {"architectures": ["OwnModel"]}, "remote code"),
        ("generation_config.json", {"eos_token_id": 9999}, "does not fit the old tokenizer"),
    ],
)
def test_a_refusal_is_the_first_message(checkpoint, tmp_path, name, settings, message):
    folder = changed_copy(checkpoint("t5"), tmp_path, name, **settings)
    result = cli("shrink", folder, ENGLISH, "--with-model", "--out", tmp_path / "out")
    assert (result.status, message in result.err, "warning" in result.err) == (1, True, False)
    assert [path.name for path in tmp_path.iterdir()] == ["original"]


def test_a_checkpoint_is_not_edited_in_place(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("t5"), tmp_path / "t5")
    before = files_in(folder)
    result = cli("shrink", folder, ENGLISH, "--with-model", "--out", folder, "--overwrite")
    assert ("is read as input" in result.err, files_in(folder)) == (True, before)


def test_no_file_of_an_earlier_checkpoint_stays(checkpoint, tmp_path):
    out = shutil.copytree(checkpoint("chat"), tmp_path / "out")
    write(out / "spiece.model", "old"), write(out / "notes.md", "mine")
    arguments = ["shrink", checkpoint("t5"), ENGLISH, "--with-model", "--out"]
    succeed(*arguments, out, "--overwrite")
    succeed(*arguments, tmp_path / "fresh")
    assert files_in(out) == files_in(tmp_path / "fresh") | {"notes.md": b"mine"}


def test_without_the_model_only_the_tokenizer_is_written(checkpoint, tmp_path):
    result = succeed(
        "shrink", checkpoint("t5") / "tokenizer.json", ENGLISH, "--out", tmp_path, "--only-used"
    )
    assert "Pass --with-model" in result.out
    assert sorted(files_in(tmp_path)) == ["tokenizer.json", "tokenizer_config.json"]
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    assert isinstance(tok, hf.T5Tokenizer)
    assert tok.init_kwargs["made_from"]["text"] == [{"bytes": ENGLISH.stat().st_size}]


def test_configs_without_weights_follow(tmp_path):
    succeed("shrink", shared("opus-mt-fr-en"), ENGLISH, "--out", tmp_path, "--only-used")
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    config, generation = (c.from_pretrained(tmp_path) for c in (hf.AutoConfig, hf.GenerationConfig))
    assert (config.vocab_size, config.decoder_vocab_size) == (len(tok), len(tok))
    assert generation.bad_words_ids == [[tok.pad_token_id]] == [[len(tok) - 1]]
    assert config.eos_token_id == generation.forced_eos_token_id == tok.eos_token_id < 43311


def test_a_lone_tokenizer_json_keeps_its_own_ids(checkpoint, tmp_path):
    file = shutil.copy(checkpoint("chat") / "tokenizer.json", tmp_path / "alone.json")
    succeed("shrink", file, ENGLISH, "--out", tmp_path / "out", "--only-used")
    new, old = (hf.AutoTokenizer.from_pretrained(f) for f in (tmp_path / "out", checkpoint("chat")))
    assert cuts(new, sample("en", "val")) == cuts(old, sample("en", "val"))
    assert len(new) < len(old)


def test_a_name_that_the_hub_lacks(tmp_path):
    result = cli("shrink", "nobody/nothing", ENGLISH, "--out", tmp_path / "out")
    assert "the Hub gives no such checkpoint" in result.err


def test_a_token_that_only_a_config_names_stays(checkpoint, tmp_path):
    old = load(checkpoint("t5"))[0]
    token = max(old.tokenize(" ".join(sample("de"))), key=len)
    banned = {"bad_words_ids": [[old.convert_tokens_to_ids(token)]]}
    original = changed_copy(checkpoint("t5"), tmp_path, "generation_config.json", **banned)
    text = write(tmp_path / "text", "A dog")
    succeed("shrink", original, text, "--with-model", "--out", tmp_path / "out", "--only-used")
    new, model = load(tmp_path / "out")
    assert new.convert_ids_to_tokens(model.generation_config.bad_words_ids[0]) == [token]


def test_a_lone_tokenizer_json_has_no_model(checkpoint, tmp_path):
    file = shutil.copy(checkpoint("chat") / "tokenizer.json", tmp_path / "alone.json")
    result = cli("shrink", file, ENGLISH, "--with-model", "--out", tmp_path / "out")
    assert (result.status, "holds no model" in result.err) == (1, True)
