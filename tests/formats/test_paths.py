import json
import shutil

import pytest
from tokenizers import Tokenizer, models

from mtvocab import JointBPETokenizer, MtvocabError
from mtvocab.formats.paths import PathKind, kind_of
from support import on_sample, shared, write
from toolkit_support import sentencepiece_model

UNIGRAM = Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.0)], 0)).to_str()
MODEL = json.dumps({"model_type": "t5"})


def folder_of(path, files):
    path.mkdir()
    for name, content in files.items():
        write(path / name, sentencepiece_model() if content is None else content)
    return path


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"tokenizer.json": UNIGRAM}, PathKind.TOKENIZER_JSON),
        ({"tokenizer.json": '{"token_to_id": {}}'}, PathKind.PLAIN_JSON),
        ({"tokenizer.json": UNIGRAM, "tokenizer_config.json": "{}"}, PathKind.CHECKPOINT),
        ({"tokenizer.json": UNIGRAM, "config.json": MODEL}, PathKind.CHECKPOINT),
        ({"spiece.model": None, "config.json": MODEL}, PathKind.CHECKPOINT),
        ({"source.spm": None, "vocab.json": "{}"}, PathKind.CHECKPOINT),
        ({"sentencepiece.bpe.model": None, "vocab.json": "{}"}, PathKind.CHECKPOINT),
        ({"source.spm": None, "opus.vocab.yml": "a: 0"}, PathKind.OTHER),
        ({"config.json": MODEL}, PathKind.OTHER),
        ({}, PathKind.OTHER),
    ],
)
def test_folders(tmp_path, files, kind):
    assert kind_of(folder_of(tmp_path / "f", files)) is kind


def test_files(tmp_path):
    on_sample().save(tmp_path / "tok")
    shutil.copy(tmp_path / "tok" / "tokenizer.json", tmp_path / "alone")
    kinds = {
        tmp_path / "tok": PathKind.OURS,
        tmp_path / "tok" / "tokenizer.json": PathKind.OURS,
        tmp_path / "alone": PathKind.TOKENIZER_JSON,
        write(tmp_path / "m", sentencepiece_model()): PathKind.SENTENCEPIECE,
        write(tmp_path / "vocab.json", '{"model": 0, "the": 1}'): PathKind.OTHER,
        write(tmp_path / "text", "Ein Hund.\n"): PathKind.OTHER,
        tmp_path / "absent": PathKind.OTHER,
    }
    assert {path: kind_of(path) for path in kinds} == kinds


def test_what_load_cannot_open_gets_one_message(tmp_path):
    t5 = folder_of(tmp_path / "t5", {"tokenizer.json": UNIGRAM, "config.json": MODEL})
    for path in (t5, t5 / "tokenizer.json", shared("opus-mt-fr-en")):
        with pytest.raises(MtvocabError, match=r"pretrained checkpoint.*AutoTokenizer.*extend"):
            JointBPETokenizer.load(path)
    with pytest.raises(MtvocabError, match=r"is a SentencePiece model.*which changes its IDs"):
        JointBPETokenizer.load(write(tmp_path / "m", sentencepiece_model()))


def test_a_checkpoint_with_our_specials_still_opens(tmp_path):
    files = {"tokenizer.json": on_sample().backend_tokenizer.to_str(), "config.json": MODEL}
    assert JointBPETokenizer.load(folder_of(tmp_path / "f", files)).vocab == on_sample().vocab
