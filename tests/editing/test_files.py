"""What the two commands take and write, and what they refuse."""

import json
import shutil

import pytest
import transformers as hf

from checkpoints import cuts, load
from mtvocab import MtvocabError, adapt_model, encode_dataset, extend_tokenizer, shrink_tokenizer
from support import SAMPLE, cli, files_in, on_sample, sample, shared, succeed, write

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

ENGLISH = SAMPLE / "val.en"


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


def test_wordpiece_and_other_things_are_refused(checkpoint):
    bert = hf.BertTokenizer({token: n for n, token in enumerate(["[PAD]", "[UNK]", "a", "##a"])})
    t5, model = load(checkpoint("t5"))
    for call, message in [
        (lambda: extend_tokenizer(bert, ["a"]), "WordPiece model cannot be extended"),
        (lambda: extend_tokenizer(hf.ByT5Tokenizer(), ["a"]), "ByT5Tokenizer cannot be edited"),
        (lambda: shrink_tokenizer("t5-small", ["a"]), "Load it first"),
        (lambda: shrink_tokenizer(t5), "Give the text"),
        (lambda: shrink_tokenizer(t5, ["a"], side="src"), "Leave side out"),
        (lambda: extend_tokenizer(t5, language_tags=["ru"]), "ordinary text"),
        (lambda: adapt_model(model, t5, on_sample()), "frames text in another way"),
        (lambda: adapt_model(model, t5, t5, start_from={"a": "b"}), "none of the added"),
        (lambda: encode_dataset([], t5), r"stock T5Tokenizer.*dataset\.map"),
    ]:
        with pytest.raises(MtvocabError, match=message):
            call()


def test_a_change_that_saving_would_lose_is_refused(checkpoint):
    from tokenizers import normalizers

    tok = load(checkpoint("t5"))[0]
    tok.backend_tokenizer.normalizer = normalizers.Lowercase()
    with pytest.raises(MtvocabError, match="does not load the edited files as they were meant"):
        shrink_tokenizer(tok, ["A dog"])


def test_positions_that_count_from_pad_keep_it_in_place(checkpoint):
    old, model = load(checkpoint("encoder"))
    pieces = [(token, -1.0) for token in ("<s>", "a", "<pad>", "<unk>", "</s>", "<mask>")]
    rows = model.get_input_embeddings().weight
    with pytest.raises(MtvocabError, match="counts positions from the ID of <pad>"):
        adapt_model(model, old, hf.XLMRobertaTokenizer(pieces))
    assert model.get_input_embeddings().weight is rows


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
    result = succeed("shrink", checkpoint("t5") / "tokenizer.json", ENGLISH, "--out", tmp_path)
    assert "Pass --with-model" in result.out
    assert sorted(files_in(tmp_path)) == ["tokenizer.json", "tokenizer_config.json"]
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    assert isinstance(tok, hf.T5Tokenizer)
    assert tok.init_kwargs["made_from"]["text"] == [{"bytes": ENGLISH.stat().st_size}]


def test_configs_without_weights_follow(tmp_path):
    succeed("shrink", shared("opus-mt-fr-en"), ENGLISH, "--out", tmp_path)
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    config, generation = (c.from_pretrained(tmp_path) for c in (hf.AutoConfig, hf.GenerationConfig))
    assert (config.vocab_size, config.decoder_vocab_size) == (len(tok), len(tok))
    assert generation.bad_words_ids == [[tok.pad_token_id]] == [[len(tok) - 1]]
    assert config.eos_token_id == generation.forced_eos_token_id == tok.eos_token_id < 43311


def test_a_lone_tokenizer_json_keeps_its_own_ids(checkpoint, tmp_path):
    file = shutil.copy(checkpoint("chat") / "tokenizer.json", tmp_path / "alone.json")
    succeed("shrink", file, ENGLISH, "--out", tmp_path / "out")
    new, old = (hf.AutoTokenizer.from_pretrained(f) for f in (tmp_path / "out", checkpoint("chat")))
    assert cuts(new, sample("en", "val")) == cuts(old, sample("en", "val"))
    assert len(new) < len(old)


def test_a_name_that_the_hub_lacks(tmp_path):
    result = cli("shrink", "nobody/nothing", ENGLISH, "--out", tmp_path / "out")
    assert "the Hub gives no such checkpoint" in result.err


def test_what_was_set_in_memory_stays(checkpoint):
    old = load(checkpoint("t5"))[0]
    old.padding_side = old.truncation_side = "left"
    new = shrink_tokenizer(old, ["A dog"], verbose=False)
    assert (new.padding_side, new.truncation_side) == ("left", "left")


def test_a_token_that_only_a_config_names_stays(checkpoint, tmp_path):
    old = load(checkpoint("t5"))[0]
    token = max(old.tokenize(" ".join(sample("de"))), key=len)
    banned = {"bad_words_ids": [[old.convert_tokens_to_ids(token)]]}
    original = changed_copy(checkpoint("t5"), tmp_path, "generation_config.json", **banned)
    text = write(tmp_path / "text", "A dog")
    succeed("shrink", original, text, "--with-model", "--out", tmp_path / "out")
    new, model = load(tmp_path / "out")
    assert new.convert_ids_to_tokens(model.generation_config.bad_words_ids[0]) == [token]


def test_a_mask_without_a_row_gets_the_mean_of_all(checkpoint):
    old, model = load(checkpoint("encoder"))
    rows = model.resize_token_embeddings(len(old) - 1).weight.clone()
    new = extend_tokenizer(old, required_characters="ж", verbose=False)
    new_rows = adapt_model(model, old, new).get_input_embeddings().weight
    assert new_rows[new.mask_token_id].allclose(rows.mean(0))
