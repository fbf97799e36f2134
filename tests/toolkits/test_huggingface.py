import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from mtvocab import JointBPETokenizer, MtvocabError, import_tokenizer
from support import bare, sample, separate, write
from toolkit_support import LINES, caveats, their_ids

SPECIALS = ["[UNK]", "[PAD]", "[SOS]", "[EOS]", "<2fr>"]
MODELS = {
    "BPE": {"unk_token": "[UNK]"},
    "WordLevel": {"unk_token": "[UNK]"},
    "WordPiece": {"unk_token": "[UNK]"},
    "Unigram": {},
}


def stock(kind, specials=SPECIALS, extra=(), **options):
    tokenizer = Tokenizer(getattr(models, kind)(**MODELS[kind]))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    options |= {"unk_token": "[UNK]"} if kind == "Unigram" else {}
    trainer = getattr(trainers, f"{kind.replace('BPE', 'Bpe')}Trainer")(
        vocab_size=400, special_tokens=specials, show_progress=False, **options
    )
    tokenizer.train_from_iterator([*sample("de"), *extra], trainer)
    return tokenizer


def ids_of(tokenizer, lines):
    return [encoding.ids for encoding in tokenizer.encode_batch(lines, add_special_tokens=False)]


@pytest.mark.parametrize("kind", MODELS)
def test_any_model_with_other_specials(tmp_path, kind):
    theirs = stock(kind)
    theirs.add_tokens(["Zorbel"])
    theirs.post_processor = processors.TemplateProcessing("$A [EOS]", None, [("[EOS]", 3)])
    lines = [*LINES, "<2fr> ein Zorbel 好"]
    expected = ids_of(theirs, lines)
    theirs.enable_truncation(4)
    theirs.save(str(tmp_path / "any.name"))
    with pytest.raises(MtvocabError, match="`mtvocab import` or import_tokenizer renumbers it"):
        JointBPETokenizer.load(tmp_path / "any.name")

    with caveats() as messages:
        import_tokenizer(tmp_path / "any.name").save(tmp_path / "tok")
    assert messages == []
    tok = JointBPETokenizer.load(tmp_path / "tok")
    assert tok.original_ids == [1, 0, 2, 3, *range(4, theirs.get_vocab_size())]
    assert their_ids(tok, lines) == expected
    assert tok.encode("") == [2, 3]
    assert not {0, 2, 3} & set(bare(tok, "<eos> <pad> a<bos> [EOS] [PAD]"))


@pytest.mark.filterwarnings("ignore:.*spell a special token")
@pytest.mark.parametrize(
    ("kind", "options"),
    [("WordLevel", {}), ("BPE", {}), ("BPE", {"continuing_subword_prefix": "##"})],
)
def test_an_ordinary_token_that_is_spelled_like_our_special(tmp_path, kind, options):
    theirs = stock(kind, extra=["<eos>"] * 300, **options)
    assert theirs.token_to_id("<eos>") > 4
    theirs.save(str(tmp_path / "tokenizer.json"))
    tok = import_tokenizer(tmp_path)
    assert sorted(tok.original_ids) == list(range(theirs.get_vocab_size()))
    assert their_ids(tok, LINES) == ids_of(theirs, LINES)
    assert 3 not in bare(tok, "<eos>")


def test_the_config_names_the_specials_and_missing_ones_lead_to_unknown(tmp_path):
    theirs = stock("BPE", ["§stop", "[UNK]"])
    theirs.add_special_tokens(["§fill"])
    theirs.save(str(tmp_path / "tokenizer.json"))
    config = {"eos_token": {"content": "§stop"}, "pad_token": "§fill", "model_max_length": 77}
    write(tmp_path / "tokenizer_config.json", json.dumps(config))
    tok = import_tokenizer(tmp_path)
    assert (tok.original_ids[:5], tok.model_max_length) == ([400, 1, 1, 0, 2], 77)
    assert their_ids(tok, LINES) == ids_of(theirs, LINES)


def test_our_own_folder_has_its_own_numbering(tmp_path):
    separate().save(tmp_path)
    pair = import_tokenizer(tmp_path)
    assert pair.target.vocab == separate().target.vocab
    assert pair.target.original_ids == list(range(len(pair.target)))
