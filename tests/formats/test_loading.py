"""Opening a tokenizer.json that we did not save, and a pure-Python tokenizer's JSON."""

import functools
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning
from support import awkward_text, bare, sample, succeed, trained, write

OURS = ["<pad>", "<unk>", "<bos>", "<eos>"]


def stock(path, specials=OURS, kind="Metaspace", extra=()):
    tokenizer = Tokenizer(models.BPE(unk_token=specials[1]))
    tokenizer.pre_tokenizer = getattr(pre_tokenizers, kind)()
    tokenizer.decoder = getattr(decoders, kind)()
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator([line + "\n" for line in (*sample("de"), *extra)], trainer)
    tokenizer.enable_truncation(5)
    tokenizer.save(str(path))
    tokenizer.no_truncation()
    return tokenizer


@pytest.mark.parametrize("kind", ["Metaspace", "ByteLevel"])
@pytest.mark.parametrize("specials", [OURS, ["[PAD]", "[UNK]", "<s>", "</s>"]])
def test_a_stock_bpe_keeps_its_ids(tmp_path, specials, kind):
    theirs, lines = stock(tmp_path / "tokenizer.json", specials, kind), [*sample("de", "val"), "¤"]
    tok = JointBPETokenizer.load(tmp_path)
    assert bare(tok, lines) == [encoding.ids for encoding in theirs.encode_batch(lines)]
    assert tok.encode("") == [2, 3]
    assert [tok.id_to_token[id_] for id_ in range(4)] == OURS
    assert (len(tok), tok.min_frequency) == (500, None)
    pieces = succeed("encode", tmp_path, "--pieces", stdin=lines[0]).out
    assert succeed("decode", tmp_path, "--pieces", stdin=pieces).out.strip() == lines[0]


def test_a_learned_special_stays_text(tmp_path):
    stock(tmp_path / "a.json", extra=[f"{letter}<eos> " for letter in "abcdefghijklmnopq"] * 20)
    tok = JointBPETokenizer.load(tmp_path / "a.json")
    assert 3 not in tok.encode("x<eos>", add_special_tokens=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda path: stock(path, ["<bos>", "<unk>", "<pad>", "<eos>"]),
        lambda path: Tokenizer(models.WordPiece({"[UNK]": 0})).save(str(path)),
        lambda path: write(path, '{"model_type": "bart"}'),
        lambda path: write(path, "[1, 2]"),
    ],
)
def test_foreign_files(tmp_path, make):
    make(tmp_path / "a.json")
    with pytest.raises(MtvocabError, match=r"a\.json: a foreign"):
        JointBPETokenizer.load(tmp_path / "a.json")


def reference_pieces(text, merges, standalone):
    for word in text.lower().split():
        symbols = [*word, "</w>"] if standalone else [*word[:-1], word[-1] + "</w>"]
        for left, right in merges:
            index = 0
            while index < len(symbols) - 1:
                if symbols[index] == left and symbols[index + 1] == right:
                    symbols[index : index + 2] = [left + right]
                index += 1
        yield from symbols


def reference_ids(text, content, standalone):
    pieces = reference_pieces(text, content["merges"], standalone)
    return [content["token_to_id"].get(piece, 1) for piece in pieces]


@functools.cache
def converted(standalone):
    """A file that lists only the pieces left in its training text, and our tokenizer for it."""
    lines = [*sample("de")[:150], "ΟΔΟΣ ΣΟΦΟΣ"]
    if standalone:  # as a letter, the end of a word is a symbol of its own
        text = " ".join(word + "ǂ" for line in lines for word in line.lower().split())
        learned = trained([text], 300, word_marker="suffix").merges
        merges = [[part.replace("ǂ", "") for part in merge] for merge in learned]
    else:
        merges = trained([line.lower() for line in lines], 300, word_marker="suffix").merges
    pieces = sorted(set(reference_pieces(" ".join(lines), merges, standalone)))
    tokens = ["<pad>", "<unk>", "<bos>", "<eos>", *pieces]
    content = {
        "vocab_size": 300,
        "min_frequency": 3,
        "token_to_id": {token: id_ for id_, token in enumerate(tokens)},
        "merges": merges,
    }
    with tempfile.TemporaryDirectory() as folder, pytest.warns(MtvocabWarning, match="grew"):
        return content, JointBPETokenizer.load(write(Path(folder, "a.json"), json.dumps(content)))


def old_ids(tok, text):
    return [tok.original_ids[id_] for id_ in tok.encode(text, add_special_tokens=False)]


@pytest.mark.parametrize("standalone", [True, False])
def test_ids_lead_back_also_after_saving(tmp_path, standalone):
    content, tok = converted(standalone)
    tok.save(tmp_path)
    tok = JointBPETokenizer.load(tmp_path)
    size = len(content["token_to_id"])
    assert tok.original_ids == [*range(size), *[1] * (len(tok) - size)]
    assert tok.min_frequency == 3
    for line in sample("de", "val") + sample("en", "val"):
        assert old_ids(tok, line) == reference_ids(line, content, standalone)
    assert tok.decode(tok.encode(sample("de")[0])) == sample("de")[0].lower()


@pytest.mark.parametrize("standalone", [True, False])
@given(awkward_text)
@example("ΟΔΟΣ Σ a\x1cb \U0010fffd  ")
def test_any_text(standalone, text):
    content, tok = converted(standalone)
    assert old_ids(tok, text) == reference_ids(text, content, standalone)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"merges": [["a"]]}, r"damaged: at merges\.0"),
        ({"token_to_id": {"<pad>": 0, "a": 0}}, "damaged: the ID 0"),
        ({"token_to_id": {"<unk>": 0, "<pad>": 1, "<bos>": 2, "<eos>": 3}}, "foreign"),
    ],
)
def test_bad_files(tmp_path, change, message):
    with pytest.raises(MtvocabError, match=message):
        JointBPETokenizer.load(write(tmp_path / "a.json", json.dumps(converted(True)[0] | change)))
