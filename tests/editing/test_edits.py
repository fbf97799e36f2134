"""What the public functions take, return and refuse, whatever the kind of tokenizer."""

import json
import shutil

import pytest
import transformers as hf
from tokenizers import Tokenizer

from checkpoints import load, piece_model
from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    TranslationTokenizer,
    adapt_model,
    encode_dataset,
    extend_tokenizer,
    shrink_tokenizer,
)
from support import (
    SAMPLE,
    on_sample,
    sample,
    separate,
    succeed,
    tiny_model,
    write,
)
from toolkit_support import processor

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def test_wordpiece_and_other_things_are_refused(checkpoint):
    bert = hf.BertTokenizer({token: n for n, token in enumerate(["[PAD]", "[UNK]", "a", "##a"])})
    t5, model = load(checkpoint("t5"))
    for call, message in [
        (lambda: extend_tokenizer(bert, ["a"]), "WordPiece model cannot be extended"),
        (lambda: extend_tokenizer(hf.ByT5Tokenizer(), ["a"]), "ByT5Tokenizer cannot be edited"),
        (
            lambda: shrink_tokenizer("nobody/nothing", ["a"], only_used=True),
            "the Hub gives no such checkpoint",
        ),
        (
            lambda: shrink_tokenizer(model, ["a"], only_used=True),
            "T5ForConditionalGeneration is no tokenizer",
        ),
        (lambda: shrink_tokenizer(t5), "Give the text"),
        (lambda: shrink_tokenizer(t5, ["a"], side="src", only_used=True), "Leave side out"),
        (lambda: extend_tokenizer(t5, language_tags=["ru"]), "ordinary text"),
        (lambda: adapt_model(model, t5, on_sample()), "frames text in another way"),
        (lambda: adapt_model(model, t5, t5, start_from={"a": "b"}), "none of the added"),
        (lambda: encode_dataset([], t5), r"stock T5Tokenizer.*dataset\.map"),
    ]:
        with pytest.raises(MtvocabError, match=message):
            call()


def test_the_folder_records_what_it_was_made_from(tmp_path):
    def record(name):
        return json.loads((tmp_path / name / "tokenizer_config.json").read_text())["mtvocab"]

    old = TranslationTokenizer(on_sample())
    old.save(tmp_path / "old")
    tiny_model(hf.MarianConfig, **old.model_config()).save_pretrained(tmp_path / "old")
    text = SAMPLE / "val.en"
    succeed(
        "shrink", tmp_path / "old", text, "--with-model", "--out", tmp_path / "new", "--only-used"
    )
    JointBPETokenizer.load(tmp_path / "new").save(tmp_path / "again")
    assert (
        record("new")["made_from"]
        == record("again")["made_from"]
        == {
            "parent_digest": record("old")["vocabulary_digest"],
            "edit": "shrink",
            "text": [{"bytes": text.stat().st_size}],
        }
    )


def test_a_new_tag_of_ours_can_start_from_an_old_one():
    old = TranslationTokenizer(on_sample("bytes-tags"))
    new = old.extend(language_tags=["<2nl>"], verbose=False)
    model = tiny_model(hf.MarianConfig, **old.model_config())
    rows = adapt_model(model, old, new, start_from={"nl": "de"}).get_input_embeddings().weight
    assert rows[new.token_to_id["<2nl>"]].equal(rows[new.token_to_id["<2de>"]])


def test_empty_old_text_is_refused():
    with pytest.raises(MtvocabError, match="old_text is empty"):
        on_sample().extend(["Un garçon"], old_text=[], verbose=False)


@pytest.mark.parametrize(
    ("make", "side"),
    [(on_sample, None), (lambda: TranslationTokenizer(on_sample()), None), (separate, "tgt")],
)
def test_our_folder_gives_the_class_that_saved_it(make, side, tmp_path):
    (old := make()).save(tmp_path)
    options = {"side": side, "verbose": False}
    for edit, size in ((extend_tokenizer, 50), (shrink_tokenizer, 300)):
        new, expected = (edit(each, sample("de"), size, **options) for each in (tmp_path, old))
        assert type(new) is type(old)
        assert new(text_target=sample("de")) == expected(text_target=sample("de"))


@pytest.mark.parametrize("file", ["", "tokenizer.json"])
def test_a_checkpoints_folder_gives_its_class_and_carries_its_model(checkpoint, file):
    place, (old, model) = str(checkpoint("t5") / file), load(checkpoint("t5"))
    new = shrink_tokenizer(place, ["A dog"], verbose=False, only_used=True)
    assert type(new) is hf.T5Tokenizer
    assert (
        new.get_vocab()
        == shrink_tokenizer(old, ["A dog"], verbose=False, only_used=True).get_vocab()
    )
    assert adapt_model(model, place, new).config.vocab_size == len(new) < len(old)


def test_a_sentencepiece_file_gives_a_processor(tmp_path):
    file = write(tmp_path / "own.model", piece_model("bpe"))
    new, expected = (
        extend_tokenizer(each, sample("de"), 50, verbose=False)
        for each in (file, processor(piece_model("bpe")))
    )
    assert (len(new), new.serialized_model_proto()) == (750, expected.serialized_model_proto())


def test_a_bare_backend_gives_one_that_pads_and_truncates_alike(checkpoint, tmp_path):
    old = Tokenizer.from_file(str(checkpoint("chat") / "tokenizer.json"))
    old.enable_padding(pad_id=old.token_to_id("<|pad|>"), pad_token="<|pad|>")
    old.enable_truncation(12)
    before, lines = old.to_str(), sample("en")[:50]
    new = shrink_tokenizer(old, lines, verbose=False, only_used=True)
    assert (type(new), old.to_str()) == (Tokenizer, before)
    file = shutil.copy(checkpoint("chat") / "tokenizer.json", tmp_path / "alone.json")
    from_file = shrink_tokenizer(file, lines, verbose=False, only_used=True)
    assert (type(from_file), from_file.get_vocab()) == (hf.PreTrainedTokenizerFast, new.get_vocab())
    assert new.get_vocab_size() < old.get_vocab_size()
    cut = [[new.id_to_token(id_) for id_ in row.ids] for row in new.encode_batch(lines)]
    assert cut == [row.tokens for row in old.encode_batch(lines)]


@pytest.mark.parametrize("edit", [extend_tokenizer, shrink_tokenizer])
@pytest.mark.parametrize("verbose", [False, True])
def test_held_out_text_is_read_only_to_be_shown(edit, verbose):
    held_out = iter(sample("en"))
    edit(on_sample(), sample("de"), val=held_out, verbose=verbose)
    assert (list(held_out) == []) == verbose


def test_a_shrinking_that_should_be_lossless_is_checked_even_unseen(checkpoint):
    class Lowercasing(hf.PreTrainedTokenizerFast):
        def __call__(self, text, **options):
            lower = text.lower() if isinstance(text, str) else [line.lower() for line in text]
            return super().__call__(lower, **options)

    old = Lowercasing.from_pretrained(checkpoint("chat"))
    with pytest.raises(MtvocabError, match="changed how the text is cut"):
        shrink_tokenizer(old, ["A MAN WITH A DOG"], verbose=False, only_used=True)
