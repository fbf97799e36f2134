"""`verify DIR DIR` finds what editing a pretrained checkpoint by hand has broken."""

import contextlib
import json
import shutil

import ctranslate2
import pytest

from checkpoints import FAMILIES, load, piece_model
from mtvocab import shrink_tokenizer, verify
from support import cli, sample, succeed, write

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


@contextlib.contextmanager
def editing(path):
    content = json.loads(path.read_text())
    yield content
    write(path, json.dumps(content, indent=2))


def pre_tokenizer_that_the_class_drops(folder):
    with editing(folder / "tokenizer.json") as spec:
        spec["pre_tokenizer"]["pretokenizers"].append({"type": "Digits", "individual_digits": True})
        spec["normalizer"] = {"type": "Lowercase"}


def tokens_appended_past_the_added_ones(folder):
    with editing(folder / "tokenizer.json") as spec:
        spec["model"]["vocab"]["Ġzzz"] = len(spec["model"]["vocab"]) + 3


def code_that_is_no_token(folder):
    with editing(folder / "tokenizer_config.json") as config:
        config["src_lang"] = "gsw_Latn"


def tokens_without_rows(folder):
    tok = load(folder)[0]
    tok.add_tokens(["one more", "two more"])
    tok.save_pretrained(folder)


def shrunk_without_the_configs(folder):
    tok, model = load(folder)
    new = shrink_tokenizer(tok, sample("en")[:50], verbose=False, only_used=True)
    model.model.embed_tokens.padding_idx = None
    model.resize_token_embeddings(len(new))
    for path in folder.glob("model*"):
        path.unlink()
    model.save_pretrained(folder), new.save_pretrained(folder)


def post_processor_with_an_old_id(folder):
    with editing(folder / "tokenizer.json") as spec:
        spec["post_processor"]["processors"][1]["special_tokens"]["<|start|>"]["ids"] = [7]


def prefix_that_cannot_be_spelled(folder):
    with editing(folder / "config.json") as config:
        config["task_specific_params"]["translation"]["prefix"] = "переведи: "


def stale_sentencepiece_model(folder):
    write(folder / "spiece.model", piece_model("bpe"))


def other_end_in_the_generation_config(folder):
    with editing(folder / "generation_config.json") as config:
        config["eos_token_id"] = 5


@pytest.mark.parametrize(
    ("family", "edit", "said"),
    [
        ("t5", pre_tokenizer_that_the_class_drops, "builds its own pipeline"),
        ("chat", tokens_appended_past_the_added_ones, "do not load under the IDs"),
        ("nllb", code_that_is_no_token, "src_lang is 'gsw_Latn', which is no token"),
        ("chat", tokens_without_rows, "1,203 rows for 1,205 tokens"),
        ("chat", shrunk_without_the_configs, "eos_token_id is 1201"),
        ("chat", post_processor_with_an_old_id, "gets the ID 7"),
        ("t5", prefix_that_cannot_be_spelled, "the prefix of translation loses"),
        ("t5", stale_sentencepiece_model, "left from before an edit"),
        ("opus", other_end_in_the_generation_config, "eos_token_id is 5, not 43311"),
    ],
)
def test_an_edit_by_hand_is_found(checkpoint, tmp_path, family, edit, said):
    folder = shutil.copytree(checkpoint(family), tmp_path / family)
    edit(folder)
    result = cli("verify", folder, folder)
    assert (result.status, "other IDs" in result.out, said in result.out) == (1, True, True)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_untouched_checkpoint_has_the_same_ids(checkpoint, family):
    result = succeed("verify", checkpoint(family), checkpoint(family), "--strict")
    assert result.out.splitlines()[0].endswith("the same IDs.")


def test_ids_that_agree_but_are_not_the_familys(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("t5"), tmp_path / "t5")
    for name in ("config.json", "generation_config.json"):
        with editing(folder / name) as config:
            config["decoder_start_token_id"] = 2
    assert "starts decoding from <pad>" in cli("verify", folder, folder, "--strict").out


def test_a_token_after_opus_mts_pad_is_pointed_out(checkpoint, tmp_path):
    tok, model = load(checkpoint("opus"))
    tok.add_tokens(["Hundehütte"])
    model.resize_token_embeddings(len(tok), mean_resizing=False)
    model.save_pretrained(tmp_path), tok.save_pretrained(tmp_path)
    assert "<pad> is not the last token" in cli("verify", tmp_path, tmp_path).out


def test_a_checkpoint_against_an_edit_and_a_conversion(checkpoint, tmp_path):
    old = load(checkpoint("t5"))[0]
    new = shrink_tokenizer(old, sample("en"), verbose=False, only_used=True)
    ctranslate2.converters.TransformersConverter(str(checkpoint("t5"))).convert(
        str(tmp_path / "ct2")
    )
    assert verify(old, checkpoint("t5")).answer == "the same IDs"
    assert verify(old, tmp_path / "ct2").answer == "no difference found"
    assert (
        verify(new, checkpoint("t5")).answer == verify(new, tmp_path / "ct2").answer == "other IDs"
    )


def test_a_decoder_only_model_against_its_conversion(checkpoint, tmp_path):
    folder, converted = checkpoint("chat"), tmp_path / "ct2"
    ctranslate2.converters.TransformersConverter(str(folder)).convert(str(converted))
    report = succeed("verify", folder, converted).out
    assert f"tokens, in {converted / 'vocabulary.json'}" in report
    assert "CTranslate2 itself opens the model" in report
    with editing(converted / "vocabulary.json") as tokens:
        tokens[50], tokens[51] = tokens[51], tokens[50]
    assert "is 50 here and 51 there" in cli("verify", folder, converted).out
