"""Saved files under `tokenizers` 1.0, which cannot be installed beside `transformers`."""

import json

import pytest

from mtvocab import JointBPETokenizer, import_eole
from support import PIPELINES, environment, held_out, on_multi30k, run, shared, write

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

CODE = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.")
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
texts = json.load(sys.stdin)
print(json.dumps([list(compiled.encode(text, encode_special_tokens=True).ids) for text in texts]))
"""


def assert_same_ids(tok, folder):
    texts = [*held_out(), "", "type <eos> here", "<2de> x<2de> eng_Latn  Ü e\u0301 ▁a 🦊"]
    tok.save(folder)
    python = environment("tokenizers1") / "python"
    theirs = json.loads(run(python, "-c", CODE, folder / "tokenizer.json", input=json.dumps(texts)))
    rows = zip(texts, tok(texts)["input_ids"], theirs, strict=True)
    assert [text for text, one, other in rows if one != other] == []


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_trained(tmp_path, pipeline):
    assert_same_ids(on_multi30k(pipeline), tmp_path)


@pytest.mark.parametrize(
    ("vocab", "model"),
    [
        ("bpe", "bpe.codes"),
        ("sp_bpe", "sp_bpe.model"),
        ("sp_unigram", "sp_unigram.model"),
        ("bpe", None),
    ],
)
def test_imported(tmp_path, vocab, model):
    tok = import_eole(shared(f"eole/{vocab}.vocab"), model and shared(f"eole/{model}"))
    assert_same_ids(tok, tmp_path)


def test_imported_words(tmp_path):
    assert_same_ids(import_eole(write(tmp_path / "v", "Ein\nHund\n<eos>\nthe\n")), tmp_path)


def test_converted(tmp_path):
    tokens = ["<pad>", "<unk>", "<bos>", "<eos>", "</w>", "e", "n", "en</w>"]
    content = {
        "token_to_id": {token: id_ for id_, token in enumerate(tokens)},
        "merges": [["n", "</w>"], ["e", "n</w>"]],
    }
    assert_same_ids(
        JointBPETokenizer.load(write(tmp_path / "a.json", json.dumps(content))), tmp_path
    )
