"""A keyword or an edit takes effect in the call, in datasets and in saved files, or is refused."""

import copy
import json
import pickle
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from datasets import Dataset
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from tokenizers import AddedToken, normalizers
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    encode_dataset,
)
from support import bare, on_sample, sample, separate, trained, write

SOURCES = ["Ein [x] Hund läuft <eos> über die Wiese. Zorbel", "", "<2de> <mask> HUND"]
TARGETS = ["A dog [x] runs.", "Zorbel", "<mask> <bos>"]
TEXT = Dataset.from_dict({"src": SOURCES, "tgt": TARGETS})
CLASSES = [JointBPETokenizer, TranslationTokenizer]
ATTRIBUTES = {
    "model_max_length": [4, 9, 10**30],
    "truncation_side": ["left", "right"],
    "padding_side": ["left", "right"],
    "model_input_names": [["input_ids"], ["input_ids", "token_type_ids", "attention_mask"]],
    "mask_token": ["<mask>"],
    "extra_special_tokens": [["[x]"], ["<2de>", "<extra>"]],
    "chat_template": ["{{ messages }}"],
    "pad_token": ["<pad>", "<eos>"],
    "eos_token_id": [3, 7],
    "add_eos_token": [True, False],
    "add_bos_token": [True, False],
    "split_special_tokens": [True, False],
}


def reloaded(tok):
    with tempfile.TemporaryDirectory() as folder:
        tok.save_pretrained(folder)
        return type(tok).from_pretrained(folder)


def answer(tok):
    batch = tok(SOURCES, text_target=TARGETS, truncation=True, padding=True)
    members = (len(tok), tok.special_tokens_map, tok.extra_special_tokens, tok.chat_template)
    return dict(batch), tok.batch_decode(batch["labels"]), members


class Edits(RuleBasedStateMachine):
    @initialize(
        kind=st.sampled_from(["tokenizer", "joint pair", "separate pair"]), eos=st.booleans()
    )
    def start(self, kind, eos):
        warnings.simplefilter("ignore", MtvocabWarning)
        target = separate().target if kind == "separate pair" else None
        pair = TranslationTokenizer(on_sample("bytes-tags"), target, source_eos=eos)
        self.tok = copy.deepcopy(on_sample("bytes-tags")) if kind == "tokenizer" else pair
        self.before = answer(on_sample("bytes-tags"))

    def part(self, name):
        return getattr(self.tok, name, self.tok)

    parts = st.sampled_from(["whole", "source", "target"])

    @rule(
        part=parts,
        token=st.sampled_from(["[x]", "Zorbel", "<eos>", "<2de>"]),
        special=st.booleans(),
    )
    def add_a_token(self, part, token, special):
        before = answer(self.tok)
        try:
            self.part(part).add_tokens([token], special_tokens=special)
        except MtvocabError:
            assert token == "Zorbel"  # which a lowercasing normaliser would never find
            assert answer(self.tok) == before

    @rule(part=parts, token=st.sampled_from(["[x]", "Zorbel"]))
    def add_a_token_to_the_backend(self, part, token):
        self.part(part).backend_tokenizer.add_tokens([token])

    @rule(change=st.sampled_from([(key, v) for key, values in ATTRIBUTES.items() for v in values]))
    def set_an_attribute(self, change):
        before = answer(self.tok)
        try:
            setattr(self.tok, *change)
        except MtvocabError:
            assert answer(self.tok) == before
        else:
            assert getattr(self.tok, change[0]) == change[1]

    @rule(language=st.sampled_from(["de", ">>en<<", None]))
    def choose_a_language(self, language):
        if isinstance(self.tok, TranslationTokenizer):
            self.tok.tgt_lang = language

    @rule(part=parts)
    def change_the_backend(self, part):
        self.part(part).backend_tokenizer.normalizer = normalizers.Lowercase()

    @rule(how=st.sampled_from([copy.deepcopy, reloaded, lambda t: pickle.loads(pickle.dumps(t))]))
    def go_on_with_a_copy(self, how):
        before, self.tok = answer(self.tok), how(self.tok)
        assert answer(self.tok) == before

    @invariant()
    def there_is_one_answer(self):
        tok = pair = self.tok
        assert answer(reloaded(tok)) == answer(tok)
        assert answer(on_sample("bytes-tags")) == self.before
        if isinstance(tok, JointBPETokenizer):
            pair = TranslationTokenizer(tok)
            assert bare(pair, SOURCES) == bare(tok, SOURCES)
        batch = pair(SOURCES, text_target=TARGETS, truncation=True)
        encoded = encode_dataset(TEXT, pair, too_long="truncate")
        assert encoded.remove_columns(["src", "tgt"]).to_dict() == dict(batch)
        sizes = pair.model_config()
        assert max(map(max, batch["input_ids"])) < sizes["vocab_size"]
        assert max(map(max, batch["labels"])) < sizes["decoder_vocab_size"]
        assert not {0, 2} & set(pair.encode("<pad> <bos>"))


TestEdits = Edits.TestCase
TestEdits.settings = settings(max_examples=25, stateful_step_count=8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    on_sample().save(path := tmp_path_factory.mktemp("tok"))
    return path


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize(
    ("keywords", "remedy"),
    [
        ({"add_bos_token": True, "add_eos_token": False}, "source_eos"),
        ({"pad_token": "<eos>"}, "IDs 0 to 3"),
        ({"split_special_tokens": False}, "symbols"),
        ({"do_lower_case": True}, "lowercase=True"),
        ({"language_tags": ["<2de>"]}, "extend"),
    ],
)
def test_keywords_that_are_refused(folder, kind, keywords, remedy):
    with pytest.raises(MtvocabError, match=remedy):
        kind.from_pretrained(folder, **keywords)


@pytest.mark.parametrize("kind", CLASSES)
def test_keywords_that_are_honoured_or_harmless(folder, kind):
    with warnings.catch_warnings(action="error"):
        kind.from_pretrained(folder, revision="main", use_fast=True, pad_token="<pad>")
    with pytest.warns(MtvocabWarning, match="language_tags or symbols"):
        tok = kind.from_pretrained(folder, additional_special_tokens=["<2fr>"], chat_template="x")
    tok = reloaded(tok)
    assert (tok.extra_special_tokens_ids, tok.chat_template) == ([800], "x")
    with pytest.warns(MtvocabWarning, match="src_lang means nothing"):
        tok("Hund", src_lang="de")


@pytest.mark.filterwarnings("ignore:.*special token")
def test_named_tokens_survive_training_and_stock_loading(tmp_path):
    tok = trained(sample("de"), 300, extra_special_tokens={"image_token": "<image>"})
    tok.add_special_tokens({"extra_special_tokens": ["<x>"]})
    tok.save(tmp_path)
    for each in (tok, JointBPETokenizer.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)):
        assert (each.image_token_id, each.extra_special_tokens, len(each)) == (300, ["<x>"], 302)


def test_special_tokens_of_the_source_stay_out_of_a_separate_target(tmp_path):
    pair = copy.deepcopy(separate())
    with pytest.warns(MtvocabWarning):
        pair.mask_token = "<mask>"
    pair.save(tmp_path)
    assert len(AutoTokenizer.from_pretrained(tmp_path / "target")) == len(pair.target) == 400


def test_a_missing_subfolder(folder):
    with pytest.raises(MtvocabError, match="checkpoint-3: no such file"):
        TranslationTokenizer.from_pretrained(folder, subfolder="checkpoint-3")


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("tgt_language", "tgt_lang"),
        ("target_lang", "tgt_lang"),
        ("target_language", "tgt_lang"),
        ("text_targets", "text_target"),
        ("return_tensor", "return_tensors"),
        ("paddingside", "padding_side"),
    ],
)
def test_a_near_miss_of_a_keyword_is_an_error(folder, slip, meant):
    with pytest.raises(MtvocabError, match=f"Did you mean '{meant}'"):
        TranslationTokenizer.load(folder)("Hund", **{slip: "en"})
    if meant in ("tgt_lang", "padding_side"):
        with pytest.raises(MtvocabError, match=f"Did you mean '{meant}'"):
            TranslationTokenizer.from_pretrained(folder, **{slip: "en"})


def test_a_replaced_post_processor_is_refused_everywhere(tmp_path):
    pair = TranslationTokenizer(on_sample())
    assert pair.backend_tokenizer.encode("Hund").ids == pair.encode("Hund")
    backend = pair.backend_tokenizer
    before = backend.post_processor
    backend.post_processor = TemplateProcessing("<eos> $A", special_tokens=[("<eos>", 3)])
    for use in (lambda: pair("a"), lambda: encode_dataset(TEXT, pair), lambda: pair.save(tmp_path)):
        with pytest.raises(MtvocabError, match="source_eos"):
            use()
    backend.post_processor = before
    assert pair.encode("Hund") == [*bare(on_sample(), "Hund"), 3]


def test_what_a_stock_tokenizer_changed_is_kept_or_refused(folder, tmp_path):
    stock = AutoTokenizer.from_pretrained(folder, add_eos_token=True)
    stock.chat_template = "hello"
    stock.save_pretrained(tmp_path)
    pair = TranslationTokenizer.load(tmp_path)
    assert (pair.source_eos, pair.chat_template) == (True, "hello")
    assert pair.encode("Hund") == stock.encode("Hund")
    assert not TranslationTokenizer.load(tmp_path, source_eos=False).source_eos
    with pytest.raises(MtvocabError, match="source_eos"):
        JointBPETokenizer.load(tmp_path)

    stock.pad_token = "<eos>"
    stock.save_pretrained(tmp_path)
    with pytest.raises(MtvocabError, match="pad_token cannot be '<eos>'"):
        TranslationTokenizer.load(tmp_path)


def test_writing_to_a_backend_reaches_no_copy():
    tok = copy.deepcopy(on_sample())
    earlier = TranslationTokenizer(tok)
    model = tok.backend_tokenizer.model
    later = TranslationTokenizer(tok)
    model.dropout = 1.0
    assert bare(earlier, "Hund") == bare(later, "Hund") == bare(on_sample(), "Hund")
    later.backend_tokenizer.model.dropout = 0.1
    with pytest.raises(MtvocabError, match="with_dropout"):
        later("Hund")


@pytest.mark.parametrize("kind", CLASSES)
def test_text_comes_back_around_an_added_token(folder, tmp_path, kind):
    tok, lines = kind.load(folder), ["Der COVID-Test", "COVID", "mitCOVID und COVID ."]
    backend = tok.backend_tokenizer
    assert (tok.add_tokens(["COVID", "COVID"]), tok.add_tokens("COVID"), len(tok)) == (1, 0, 801)
    assert backend.token_to_id("COVID") == 800
    tok.save(tmp_path)
    for each in (tok, kind.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)):
        assert [ids.count(800) for ids in bare(each, lines)] == [1, 1, 2]
        assert each.batch_decode(bare(each, lines)) == lines
        assert bare(each, sample("de")) == bare(on_sample(), sample("de"))


@pytest.mark.parametrize(
    ("pipeline", "token", "reason"),
    [
        ("suffix-tags", "COVID", "suffix"),
        ("nfkc-lower", "COVID", "never be found"),
        ("default", "New York", "whitespace"),
        ("default", AddedToken("COVID", lstrip=True), "lstrip"),
    ],
)
def test_a_token_around_which_it_would_not_is_refused(pipeline, token, reason):
    tok = copy.deepcopy(on_sample(pipeline))
    with pytest.raises(MtvocabError, match=reason):
        tok.add_tokens(["[x]", token])
    assert len(tok) == 800


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@pytest.mark.parametrize(("token", "lowercase"), [("Zorbel", True), ("Zorbe\u0301l", False)])
def test_an_added_token_that_the_normaliser_changes(token, lowercase, tmp_path):
    tok = trained(sample("de"), 300, lowercase=lowercase)
    tok.backend_tokenizer.add_tokens([token])
    tok.save(tmp_path)
    stock, ids = AutoTokenizer.from_pretrained(tmp_path), tok.encode(f"Ein {token}")
    assert 300 in ids
    for each in (tok, JointBPETokenizer.load(tmp_path)):
        assert each.encode(f"Ein {token}") == stock.encode(f"Ein {token}")
        assert each.decode(ids) == stock.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("kind", CLASSES)
def test_threads_with_different_padding_and_truncation(folder, kind):
    tok, lines = kind.load(folder), sample("de")[:30]
    calls = [
        {},
        {"padding": True},
        {"truncation": True, "max_length": 5},
        {"padding": "max_length", "max_length": 64},
    ]
    expected = [tok(lines, **call) for call in calls]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda call: tok(lines, **call), calls * 100)) == expected * 100


def test_obscure_mistakes_get_a_remedy():
    with pytest.raises(MtvocabError, match="add_special_tokens=False"):
        on_sample().encode("Hund", False)
    with pytest.raises(MtvocabError, match=r"new_special_tokens.*symbols"):
        on_sample().train_new_from_iterator(["a"], 99, new_special_tokens=["<x>"])
    with pytest.raises(MtvocabError, match="TranslationTokenizer"):
        on_sample("bytes-tags")("Hund", tgt_lang="de")


def test_what_a_later_release_has_saved_is_kept(tmp_path):
    on_sample().save(tmp_path)
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    config["mtvocab"]["settings"]["split_emoji"] = True
    config["mtvocab"]["licence"] = "MIT"
    write(tmp_path / "tokenizer_config.json", json.dumps(config))
    tok = JointBPETokenizer.load(tmp_path)
    assert tok.merges == on_sample().merges
    edited = tok.extend(["ça"], verbose=False).shrink(["ça"], verbose=False, only_used=True)
    for each in (tok, pickle.loads(pickle.dumps(TranslationTokenizer(edited)))):
        each.save(tmp_path / "again")
        record = json.loads((tmp_path / "again" / "tokenizer_config.json").read_text())["mtvocab"]
        assert (record["settings"]["split_emoji"], record["licence"]) == (True, "MIT")
