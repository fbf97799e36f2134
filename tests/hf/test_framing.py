"""What a pair puts around sources and labels, whichever way its vocabulary took."""

import shutil

import pytest
from datasets import Dataset
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer, MarianConfig

from mtvocab import (
    JointBPETokenizer,
    TranslationTokenizer,
    encode_dataset,
    export_tokenizer,
    import_tokenizer,
    verify,
)
from support import ROOT, bare, on_sample, sample, succeed, tiny_model, trained

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

RELEASED = ROOT / "tests" / "saved" / "v3"
BARE, EOS, BOTH = ([], []), ([], [3]), ([2], [3])


def framing(pair):
    """What is put before and after a source, and its labels; a dataset has the same."""
    batch = pair("Hund", text_target="dog")
    row = encode_dataset(Dataset.from_dict({"src": ["Hund"], "tgt": ["dog"]}), pair)[0]
    assert {key: row[key] for key in batch} == dict(batch)
    rows = batch["input_ids"], batch["labels"]
    return tuple((ids[:1] * (ids[0] == 2), ids[-1:] * (ids[-1] == 3)) for ids in rows)


def both_ways(path):
    found = framing(TranslationTokenizer.load(path))
    assert framing(TranslationTokenizer(JointBPETokenizer.load(path))) == found
    return found


def test_both_sides_end_in_eos_by_default():
    assert framing(TranslationTokenizer(on_sample())) == (EOS, EOS)
    assert framing(TranslationTokenizer(on_sample(), source_eos=False)) == (BARE, EOS)


@pytest.mark.parametrize("name", ["folder", "alone.json"])
@pytest.mark.parametrize(("source_eos", "source"), [(None, EOS), (True, EOS), (False, BARE)])
def test_the_framing_survives_every_way_of_saving(tmp_path, name, source_eos, source):
    tok = on_sample()
    saved = tok if source_eos is None else TranslationTokenizer(tok, source_eos=source_eos)
    saved.save(first := tmp_path / "first" / name)
    JointBPETokenizer.load(first).save(second := tmp_path / "second" / name)
    assert both_ways(first) == both_ways(second) == (source, EOS)
    assert JointBPETokenizer.load(first).encode("Hund") == [2, *bare(tok, "Hund"), 3]
    file = second if second.is_file() else second / "tokenizer.json"
    assert Tokenizer.from_file(str(file)).encode("Hund").ids == tok.encode("Hund")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("command", BARE),
        ("saved-by-stock", BARE),
        ("alone.json", BARE),
        ("pair", BARE),
        ("pair-eos", EOS),
    ],
)
def test_released_files_frame_as_they_did_also_after_an_edit(tmp_path, name, source):
    assert both_ways(RELEASED / name) == (source, EOS)
    JointBPETokenizer.load(RELEASED / name).extend(["ça"], verbose=False).save(tmp_path / "python")
    succeed("extend", RELEASED / name, "--symbols", "<b>", "--out", tmp_path / "command")
    assert both_ways(tmp_path / "python") == both_ways(tmp_path / "command") == (source, EOS)


def test_released_files_keep_their_settings():
    old = JointBPETokenizer.load(RELEASED / "command").extend(sample("de"), add=1000, verbose=False)
    assert bare(old, "a\xa0a 🦊") == [*bare(old, "a a"), old.token_to_id["▁"], 1]
    with_bytes = JointBPETokenizer.load(RELEASED / "bytes")
    assert bare(with_bytes, "a▁b") == bare(with_bytes, "a b")


def test_training_anew_forgets_the_old_framing():
    tok = JointBPETokenizer.load(RELEASED / "pair")
    tok.train(sample("de"), verbose=False)
    assert framing(TranslationTokenizer(tok)) == (EOS, EOS)


def test_a_saved_tag_reaches_a_pair_through_the_joint_class(tmp_path):
    TranslationTokenizer(on_sample("bytes-tags"), tgt_lang="de").save(tmp_path)
    assert TranslationTokenizer(JointBPETokenizer.load(tmp_path)).tokenize("a")[0] == "<2de>"


def checkpoint_of(tokenizer, folder):
    """What a stock script leaves that was given the folder `tokenizer`."""
    AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
    config = TranslationTokenizer.load(tokenizer).model_config()
    tiny_model(MarianConfig, **config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("made_by", ["release", "joint"])
def test_beside_a_model_the_pair_frames_as_the_files_do(tmp_path, made_by):
    on_sample().save(tmp_path / "joint")
    tokenizer = RELEASED / "command" if made_by == "release" else tmp_path / "joint"
    folder = checkpoint_of(tokenizer, tmp_path / "checkpoint")
    assert both_ways(folder) == (BOTH, BOTH)
    pair, stock = (
        TranslationTokenizer.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    options = {"text_target": sample("en")[:9], "truncation": True, "max_length": 12}
    assert pair(sample("de")[:9], **options) == stock(sample("de")[:9], **options)
    text = Dataset.from_dict({"src": sample("de")[:9], "tgt": sample("en")[:9]})
    cut = encode_dataset(text, pair.with_dropout(1e-12), max_length=12, too_long="truncate")
    assert cut[:] == dict(stock(sample("de")[:9], **options))
    assert verify(pair, folder)

    pair.save(tmp_path / "apart")
    assert both_ways(tmp_path / "apart") == (BOTH, BOTH)
    (difference,) = verify(TranslationTokenizer.load(tokenizer), folder).differences
    assert "what the model learned" in difference.remedy


def test_the_joint_class_saves_a_models_tokenizer_as_the_model_learned_it(tmp_path):
    folder = checkpoint_of(RELEASED / "pair-eos", tmp_path / "checkpoint")
    shutil.copytree(folder, tmp_path / "copy")
    JointBPETokenizer.load(folder).save_pretrained(tmp_path / "copy")
    assert both_ways(tmp_path / "copy") == (EOS, EOS)


@pytest.mark.parametrize(
    ("toolkit", "source"),
    [("eole", BARE), ("marian", EOS), ("fairseq", EOS), ("sentencepiece", EOS)],
)
def test_an_import_frames_as_its_toolkit_does(tmp_path, toolkit, source):
    export_tokenizer(on_sample(), tmp_path / "export", to=toolkit)
    assert framing(TranslationTokenizer(import_tokenizer(tmp_path / "export"))) == (source, EOS)
    succeed("import", tmp_path / "export", "--out", tmp_path / "imported")
    assert both_ways(tmp_path / "imported") == (source, EOS)


@pytest.mark.parametrize(
    ("template", "source"), [("$A", BARE), ("$A <eos>", EOS), ("<bos> $A <eos>", BOTH)]
)
def test_an_import_frames_as_its_tokenizer_json_does(template, source):
    theirs = trained(sample("de")).backend_tokenizer
    theirs.post_processor = TemplateProcessing(
        template, special_tokens=[("<bos>", 2), ("<eos>", 3)]
    )
    assert framing(TranslationTokenizer(import_tokenizer(theirs))) == (source, EOS)
