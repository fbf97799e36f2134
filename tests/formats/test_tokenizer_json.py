import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from mtvocab import JointBPETokenizer, MtvocabError
from support import bare, sample, succeed, write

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
