"""Imports of what is no file or folder: pipes and tokenizer objects."""

import json
import os
import tempfile

import pytest
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from mtvocab import JointBPETokenizer, MtvocabError, import_tokenizer
from support import bare, cli, on_sample, succeed, write
from toolkit_support import (
    LINES,
    codes,
    cut,
    piece_counts,
    processor,
    sentencepiece_model,
    their_ids,
)

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")


@pytest.fixture
def pipe():
    """Return the name of a pipe that holds some content, as a shell's `<(...)` does."""
    ends = []

    def make(content):
        reading, writing = os.pipe()
        ends.append(reading)
        os.write(writing, content.encode())
        os.close(writing)
        return f"/dev/fd/{reading}"

    yield make
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    ("content", "old_ids"),
    [
        ("</s>: 0\n<unk>: 1\nthe: 2\n", [1, 1, 1, 0, 2]),
        ("the 9\nmadeupword0000 0\n", [1, 3, 2, 2, 4, 5]),
    ],
)
def test_a_pipe_is_told_from_its_content(tmp_path, pipe, content, old_ids):
    assert import_tokenizer(pipe(content)).original_ids == old_ids
    succeed("import", "-", "--out", tmp_path, stdin=content)
    assert JointBPETokenizer.load(tmp_path).original_ids == old_ids


def test_messages_name_the_pipe_and_not_its_copy(tmp_path, pipe):
    name = pipe("the 9\ndog 4\n")
    with pytest.raises(MtvocabError, match=f"^{name}: several toolkits read rows such as"):
        import_tokenizer(name)
    failed = cli("import", "-", "--out", tmp_path, stdin="</s>: 0\n<unk>: 1\na: 2\na: 3\n")
    assert "stdin:4: 'a' already has the ID 2" in failed.err
    done = succeed("import", "-", "--out", tmp_path, stdin=codes())
    assert done.out.startswith("stdin: gives the IDs of subword-nmt")


def test_the_subword_model_through_a_pipe(tmp_path, pipe):
    rows = ["<unk>", *(token for token, _ in piece_counts())]
    tok = import_tokenizer(write(tmp_path / "v", json.dumps(rows)), pipe(codes()))
    expected = [[rows.index(piece) if piece in rows else 0 for piece in row] for row in cut(LINES)]
    assert their_ids(tok, LINES) == expected


def test_tokenizer_objects(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    theirs = processor(sentencepiece_model())
    assert their_ids(import_tokenizer(theirs), LINES) == theirs.encode(LINES)

    ours = on_sample()
    backend = Tokenizer.from_str(ours.backend_tokenizer.to_str())
    stock = PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=77)
    for given in (ours, backend, stock):
        tok = import_tokenizer(given)
        assert their_ids(tok, LINES) == bare(ours, LINES)
    assert tok.model_max_length == 77
    assert not list(tmp_path.iterdir())


def test_any_other_object_is_named():
    with pytest.raises(MtvocabError, match=r"Cannot import a dict\. Give a path"):
        import_tokenizer({"<unk>": 0})
