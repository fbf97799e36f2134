import copy
import json
import pickle

import numpy as np
import pytest
import torch
from transformers import BartConfig, MarianConfig, PreTrainedTokenizerFast

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning
from support import PIPELINES, bare, files_in, on_sample, python, sample, trained

TEXTS = [*sample("de", "val"), "", "type <eos> here <pad>", "<2de> eng_Latn ÜBER e\u0301 🦊"]


def test_the_members_of_the_design():
    tok = on_sample()
    assert isinstance(tok, PreTrainedTokenizerFast)
    assert (tok.pad_id, tok.unk_id, tok.bos_id, tok.eos_id) == (0, 1, 2, 3)
    assert (tok.pad_token_id, tok.unk_token_id, tok.bos_token_id, tok.eos_token_id) == (0, 1, 2, 3)
    specials = (tok.PAD_TOKEN, tok.UNK_TOKEN, tok.BOS_TOKEN, tok.EOS_TOKEN)
    assert specials == tok.SPECIAL_TOKENS == ("<pad>", "<unk>", "<bos>", "<eos>")
    assert tok.token_to_id == {token: id_ for id_, token in tok.id_to_token.items()} == tok.vocab
    assert (tok.vocab_size, tok.min_frequency, tok.original_ids) == (800, 2, None)
    assert tok.encode("Ein Hund") == [2, *bare(tok, "Ein Hund"), 3]
    assert tok("a", text_target="Hund")["labels"] == tok.encode("Hund")


@pytest.mark.parametrize(
    "use",
    [
        lambda tok, _: tok.encode("a"),
        lambda tok, _: tok(["a"]),
        lambda tok, _: tok.tokenize("a"),
        lambda tok, _: tok.decode([5]),
        lambda tok, path: tok.save(path),
        lambda tok, path: tok.save_pretrained(path),
    ],
)
def test_an_untrained_tokenizer(tmp_path, use):
    with pytest.raises(MtvocabError, match="not trained yet"):
        use(JointBPETokenizer(), tmp_path)
    assert files_in(tmp_path) == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocabsize": 100}, "Did you mean 'vocab_size'"),
        ({"vocab_size": 4}, "vocab_size cannot be 4"),
        ({"word_marker": "suffix", "byte_fallback": True}, "byte_fallback does not work"),
        ({"word_marker": "suffix", "split_punctuation": True}, "split_punctuation does not work"),
        ({"language_tags": "<2de>"}, "language_tags cannot be"),
        ({"language_tags": ["de"]}, "ordinary text"),
        ({"language_tags": ["<eos>"]}, "reserved"),
        ({"language_tags": ["<2de>", "<2de>"]}, "twice"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(MtvocabError, match=message):
        JointBPETokenizer(**settings)


def test_training_again_replaces_everything_but_a_failure_nothing(capsys):
    tok = trained(sample("de"), 300, model_max_length=9)
    before = tok.token_to_id
    with pytest.raises(MtvocabError), pytest.warns(MtvocabWarning):
        tok.train(["fine", None])
    assert tok.vocab == before
    with pytest.warns(MtvocabWarning, match="replaces every token.*extend"):
        tok.train(sample("en"))
    assert "Learned 300 tokens" in capsys.readouterr().err
    assert tok.token_to_id == trained(sample("en"), 300).vocab != before
    assert tok.model_max_length == 9


def test_train_new_from_iterator_keeps_the_settings():
    new = on_sample("suffix").train_new_from_iterator([sample("en")[:9], sample("en")[9:]], 300)
    assert new.merges == trained(sample("en"), 300, **PIPELINES["suffix"]).merges


def test_typed_specials_stay_text_in_every_copy(tmp_path):
    tok = on_sample()
    tok.save_pretrained(tmp_path)
    copies = [
        pickle.loads(pickle.dumps(tok)),
        copy.deepcopy(tok),
        JointBPETokenizer.load(tmp_path),
        JointBPETokenizer.from_pretrained(tmp_path),
    ]
    assert not {0, 2, 3} & set(bare(tok, "type <eos> here <pad> <bos>"))
    for other in copies:
        assert type(other) is JointBPETokenizer
        assert other.backend_tokenizer.encode("<eos>").ids == tok.encode("<eos>")
        assert other(TEXTS) == tok(TEXTS)


def test_stock_autotokenizer_gives_the_same_ids(tmp_path):
    expected = {}
    for pipeline, config in zip(PIPELINES, [None, BartConfig(), MarianConfig()] * 3, strict=False):
        if config:
            config.save_pretrained(tmp_path / pipeline)
        on_sample(pipeline).save(tmp_path / pipeline)
        expected[pipeline] = on_sample(pipeline)(TEXTS)["input_ids"]
    code = """
import json, pathlib, sys
from transformers import AutoTokenizer
texts, ids = json.load(sys.stdin), {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    tok = AutoTokenizer.from_pretrained(path)
    ids[path.name] = tok(texts, truncation=True, max_length=999)["input_ids"]
    tok.save_pretrained(path)
assert "mtvocab" not in sys.modules
print(json.dumps(ids))
"""
    assert json.loads(python(code, tmp_path, input=json.dumps(TEXTS))) == expected
    resaved = JointBPETokenizer.load(tmp_path / "suffix")
    assert (resaved(TEXTS)["input_ids"], resaved.min_frequency) == (expected["suffix"], 2)


@pytest.mark.parametrize("pipeline", ["bytes-tags", "suffix-tags"])
def test_language_tags(pipeline):
    tok = on_sample(pipeline)
    ids = bare(tok, "Ein <2de> Hund")
    assert ids == [*bare(tok, "Ein"), 4, *bare(tok, "Hund")]
    assert tok.decode(ids) == "Ein Hund"
    assert tok.decode(ids, skip_special_tokens=False) == "Ein <2de> Hund"
    assert tok.decode(tok.encode("<2de> Hund")) == "Hund"
    assert 4 not in tok.encode("x<2de>")


def test_decoding_what_models_emit():
    tok, ids = on_sample(), on_sample().encode("Ein Hund")
    assert tok.decode([*ids, 0, -100, 1, 9999]) == "Ein Hund"
    assert tok.decode([9999, -100], skip_special_tokens=False) == "<unk><pad>"
    for batch in (np.array([ids, ids]), torch.tensor([ids, ids]), [ids, ids]):
        assert tok.batch_decode(batch) == tok.decode(batch) == ["Ein Hund"] * 2
    with pytest.raises(MtvocabError, match="-1 is not a token ID"):
        tok.decode([-1])


@pytest.mark.filterwarnings("ignore:.*special token")
def test_options_of_transformers_are_saved(tmp_path):
    tok = copy.deepcopy(on_sample())
    tok.model_max_length, tok.padding_side = 4, "left"
    tok.add_special_tokens({"mask_token": "<mask>"})
    tok.save(tmp_path)
    loaded = JointBPETokenizer.from_pretrained(tmp_path)
    assert (loaded.padding_side, loaded.mask_token_id, len(loaded.token_to_id)) == (
        "left",
        800,
        801,
    )
    assert loaded(sample("de")[0], truncation=True)["input_ids"][3:] == [3]
    assert JointBPETokenizer.from_pretrained(tmp_path, model_max_length=7).model_max_length == 7


def test_a_warning_points_at_the_users_line():
    with pytest.warns(MtvocabWarning) as caught:
        JointBPETokenizer(8000).train(["low low lot"], verbose=False)
        on_sample()("Hund", src_lang="de")  # which passes through `transformers` on its way
    assert [warning.filename for warning in caught] == [__file__] * 2
