import json

import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, M2M100Tokenizer, NllbTokenizer, PreTrainedTokenizerFast

from mtvocab import JointBPETokenizer, MtvocabError, TranslationTokenizer, import_tokenizer
from support import bare, sample, separate, write
from toolkit_support import LINES, caveats, processor, sentencepiece_model, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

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
    assert TranslationTokenizer.load(tmp_path / "tok").encode("") == [3]
    tok = JointBPETokenizer.load(tmp_path / "tok")
    assert tok.original_ids == [1, 0, 2, 3, *range(4, theirs.get_vocab_size())]
    assert their_ids(tok, lines) == expected
    assert tok.encode("") == [2, 3]
    assert not {0, 2, 3} & set(bare(tok, "<eos> <pad> a<bos> [EOS] [PAD]"))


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
    with pytest.raises(MtvocabError, match=r"as it stands, name the file: .*tokenizer\.json"):
        import_tokenizer(tmp_path)  # AutoTokenizer does not take such an eos_token
    tok = import_tokenizer(tmp_path / "tokenizer.json")
    assert (tok.original_ids[:5], tok.model_max_length) == ([400, 1, 1, 0, 2], 77)
    assert their_ids(tok, LINES) == ids_of(theirs, LINES)


def test_our_own_folder_has_its_own_numbering(tmp_path):
    separate().save(tmp_path)
    pair = import_tokenizer(tmp_path)
    assert pair.target.vocab == separate().target.vocab
    assert pair.target.original_ids == list(range(len(pair.target)))


def test_an_added_token_of_a_unigram_model_wins_no_cut_that_it_lost_there(tmp_path):
    theirs = stock("Unigram")
    theirs.add_tokens([AddedToken("ndun", single_word=True)])
    theirs.save(str(tmp_path / "tokenizer.json"))
    lines = ["ndun Hundund"]
    with pytest.raises(MtvocabError, match=r"other IDs than tokenizers .*'nduna'"):
        import_tokenizer(tmp_path)  # where letters touch it, it is still a piece here
    assert their_ids(import_tokenizer(tmp_path, approximate=True), lines) == ids_of(theirs, lines)


def checkpoint(folder, config, specials=SPECIALS, **options):
    """Save a tokenizer beside the config of a model, and return it as the stock class loads it."""
    roles = {"unk_token": "[UNK]", "pad_token": "[PAD]", "eos_token": "[EOS]"}
    backend = stock("BPE", specials)
    PreTrainedTokenizerFast(tokenizer_object=backend, **roles, **options).save_pretrained(folder)
    write(folder / "config.json", json.dumps(config))
    return AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("start", [1, 2, 3])
def test_bos_leads_to_the_token_that_the_decoder_starts_from(tmp_path, start):
    theirs = checkpoint(tmp_path, {"decoder_start_token_id": start})
    tok = import_tokenizer(tmp_path)
    assert tok.original_ids[:4] == [1, 0, start, 3]
    assert set(tok.original_ids) == set(range(len(theirs)))


def test_what_a_chat_model_loses_is_named(tmp_path):
    specials = [*SPECIALS, "<|user|>"]
    checkpoint(tmp_path, {}, specials, chat_template="<|user|>{{ messages }}", model_max_length=9)
    with caveats() as messages:
        assert import_tokenizer(tmp_path).model_max_length == 9
    assert "the chat template; that 1 more tokens, such as '<|user|>', are special" in messages[0]
    assert "give it to `mtvocab extend` or `mtvocab shrink` as it is" in messages[0]


def test_nllbs_language_codes_become_tags(tmp_path):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "▁a"]
    vocab = {piece: id_ for id_, piece in enumerate(pieces)}
    NllbTokenizer(vocab=vocab, merges=[("▁", "a")]).save_pretrained(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    with caveats() as messages:
        tok = import_tokenizer(tmp_path)
    assert "starts with 'eng_Latn', unless tgt_lang names that" in messages[0]
    pair = TranslationTokenizer(tok, source_eos=True)
    ids = pair("a", tgt_lang="eng_Latn")["input_ids"]
    assert [tok.original_ids[id_] for id_ in ids] == theirs("a")["input_ids"]
    assert pair.decode(ids) == "a"


def test_a_checkpoint_with_a_sentencepiece_model_and_a_vocabulary(tmp_path):
    model = processor(sentencepiece_model())
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *model.id_to_piece(list(range(len(model))))[:2:-1]]
    vocab = write(tmp_path / "v", json.dumps({piece: id_ for id_, piece in enumerate(pieces)}))
    spm = write(tmp_path / "m", sentencepiece_model())
    M2M100Tokenizer(str(vocab), str(spm)).save_pretrained(tmp_path / "m2m")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "m2m", src_lang="de")
    tok = import_tokenizer(tmp_path / "m2m")
    rows = TranslationTokenizer(tok, source_eos=True)(LINES, tgt_lang="de")["input_ids"]
    assert [[tok.original_ids[id_] for id_ in row] for row in rows] == theirs(LINES)["input_ids"]


def test_framing_that_an_import_cannot_follow_needs_to_be_asked_for():
    theirs = stock("BPE")
    theirs.post_processor = processors.TemplateProcessing("[SOS] $A", None, [("[SOS]", 2)])
    with pytest.raises(MtvocabError, match=r"special tokens \['\[SOS\]'\].* approximate=True"):
        import_tokenizer(theirs)
    assert TranslationTokenizer(import_tokenizer(theirs, approximate=True)).encode("") == [3]
