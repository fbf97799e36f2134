"""Stock code gets our sources and labels from a saved folder, or fails loudly."""

import json
import re
import shutil
import textwrap

import pytest
from transformers import AutoTokenizer, MarianConfig

from mtvocab import JointBPETokenizer, MtvocabError, TranslationTokenizer, verify
from support import (
    NTREX_LANGUAGES,
    ROOT,
    SAMPLE_ARGS,
    bare,
    files_in,
    ntrex,
    on_sample,
    sample,
    separate,
    succeed,
    tiny_model,
    trained,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore:Recommended", "ignore::mtvocab.MtvocabWarning")

HARD = ["Ça va, Noël? 10\xa0% Ω 🦊🦊", "", "  <eos>\tx_y <0x41>", "e\u0301 ﬁ"]
SOURCES, TARGETS = sample("de", "val") + HARD, sample("en", "val") + HARD
TAGS = ("--language-tags", "<2en>", ">>fr<<")
COMMANDS = {
    "joint": ("train", "--vocab-size", 1000),
    "separate": ("train", "--vocab-size", 1000, "--separate"),
    "without-bytes": ("train", "--vocab-size", 500, "--separate"),
    "suffix": ("train", "--vocab-size", 500, "--separate", "--word-marker", "suffix"),
    "tagged": ("train", "--vocab-size", 1000, *TAGS),
    "tagged-separate": ("train", "--vocab-size", 1000, "--separate", *TAGS, "--symbols", "<b>"),
    "sweep": ("sweep", "--sizes", "1000"),
    "sweep-separate": ("sweep", "--sizes", "2000", "--separate"),
}


def call(tok, sources=SOURCES, targets=TARGETS):
    return dict(tok(sources, text_target=targets))


@pytest.mark.parametrize("kind", COMMANDS)
def test_stock_code_gets_our_ids_and_we_open_what_it_saves(tmp_path, kind):
    folder, again = tmp_path / "tok", tmp_path / "again"
    succeed(*COMMANDS[kind], *SAMPLE_ARGS, "--out", folder)
    pair, stock = TranslationTokenizer.load(folder), AutoTokenizer.from_pretrained(folder)
    tags = ["<2en> ", ">>fr<< "] if "tagged" in kind else ["", ""]
    sources = [tags[row % 2] + line for row, line in enumerate(SOURCES)]
    wanted = call(pair, sources)
    assert wanted["input_ids"] == [[*ids, 3] for ids in bare(pair.source, sources)]
    assert wanted["labels"] == [[*ids, 3] for ids in bare(pair.target, TARGETS)]
    assert call(stock, sources) == wanted
    labels = wanted["labels"][: -len(HARD)]
    assert stock.batch_decode(labels, skip_special_tokens=True) == pair.batch_decode(labels)
    assert stock.model_max_length == pair.model_max_length

    stock.save_pretrained(again)
    reopened = TranslationTokenizer.from_pretrained(again)
    assert call(AutoTokenizer.from_pretrained(again), sources) == call(reopened, sources) == wanted
    assert reopened.target.merges == pair.target.merges
    assert reopened.target.min_frequency == 2
    assert verify(pair, folder)
    assert verify(pair, again)


def test_separate_vocabularies_agree_with_stock_code_on_news_in_nine_languages(tmp_path):
    pair = TranslationTokenizer(trained(ntrex("fr")[:500], 2000), trained(ntrex("ru")[:500], 1500))
    pair.save(tmp_path)
    news = [line for language in NTREX_LANGUAGES for line in ntrex(language)[-100:]]
    assert call(AutoTokenizer.from_pretrained(tmp_path), news, news) == call(pair, news, news)


@pytest.mark.parametrize("flags", [[], ["--separate"]])
@pytest.mark.parametrize("command", [["train", "--vocab-size"], ["sweep", "--sizes"]])
def test_a_length_limit_reaches_stock_truncation(tmp_path, command, flags):
    succeed(*command, 600, *SAMPLE_ARGS, *flags, "--model-max-length", 5, "--out", tmp_path)
    for tok in (AutoTokenizer.from_pretrained(tmp_path), TranslationTokenizer.load(tmp_path)):
        batch = tok(SOURCES[0], text_target=TARGETS[0], truncation=True)
        assert [(len(batch[key]), batch[key][-1]) for key in ("input_ids", "labels")] == [
            (5, 3)
        ] * 2


def with_an_added_token():
    source = trained(sample("de"))
    source.backend_tokenizer.add_tokens(["Hund"])
    return TranslationTokenizer(source, separate().target, truncation_side="left")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (
            lambda: TranslationTokenizer(separate().source, separate().target, source_eos=False),
            "<eos>",
        ),
        (with_an_added_token, "added tokens"),
    ],
)
def test_where_no_stock_class_fits_stock_code_fails_with_the_reason(tmp_path, make, reason):
    separate().save(tmp_path)
    (pair := make()).save(tmp_path)
    assert "source.spm" not in files_in(tmp_path)
    with pytest.raises(ValueError, match=f"TranslationTokenizer.load.*{reason}"):
        AutoTokenizer.from_pretrained(tmp_path)
    loaded = TranslationTokenizer.load(tmp_path)
    assert (call(loaded), loaded.truncation_side) == (call(pair), pair.truncation_side)
    assert "AutoTokenizer refuses" in str(verdict := verify(pair, tmp_path))
    assert verdict


@pytest.mark.parametrize(
    ("name", "fault"), [("pair", "lack <eos>"), ("command-separate", "gives other labels")]
)
def test_verify_finds_wrong_stock_labels(name, fault):
    folder = ROOT / "tests" / "saved" / "v3" / name
    (difference,) = verify(TranslationTokenizer.load(folder), folder).differences
    assert fault in difference.what


@pytest.fixture
def saved_by_stock(tmp_path):
    separate().save(tmp_path / "ours")
    AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "stock")
    return tmp_path / "stock"


def test_a_checkpoint_of_the_stock_class_can_be_edited_with_its_model(saved_by_stock, tmp_path):
    tiny_model(MarianConfig, **separate().model_config()).save_pretrained(saved_by_stock)
    text, out = write(tmp_path / "text", "Noël à côté\n" * 3), tmp_path / "bigger"
    succeed("extend", saved_by_stock, "--tgt", text, "--side", "tgt", "--with-model", "--out", out)
    pair = TranslationTokenizer.load(out)
    assert len(pair.target) > len(separate().target)
    assert call(AutoTokenizer.from_pretrained(out)) == call(pair)
    succeed("verify", out, out)


def swap_the_vocabularies(folder):
    shutil.copy(folder / "vocab.json", folder / "target_vocab.json")


def swap_two_ids(folder):
    ids = json.loads((folder / "vocab.json").read_text())
    write(folder / "vocab.json", json.dumps(ids | {"a": ids["b"], "b": ids["a"]}))


def add_a_token(folder):
    (stock := AutoTokenizer.from_pretrained(folder)).add_tokens(["COVID"])
    stock.save_pretrained(folder)


@pytest.mark.parametrize(
    ("harm", "message"),
    [(swap_the_vocabularies, "damaged"), (swap_two_ids, "damaged"), (add_a_token, "COVID")],
)
def test_changed_files_of_the_stock_class_are_refused(saved_by_stock, harm, message):
    harm(saved_by_stock)
    with pytest.raises(MtvocabError, match=message):
        TranslationTokenizer.load(saved_by_stock)


def test_a_joint_vocabulary_leaves_no_file_of_separate_ones(saved_by_stock):
    on_sample().save(saved_by_stock)
    assert not [name for name in files_in(saved_by_stock) if re.search("spm|vocab", name)]
    assert JointBPETokenizer.load(saved_by_stock).merges == on_sample().merges


@pytest.mark.parametrize("flags", [[], ["--separate"], ["--no-source-eos"]])
def test_the_summary_of_train_starts_a_model_that_fits(tmp_path, flags):
    folder = tmp_path / "it's"
    printed = succeed("train", *SAMPLE_ARGS, "--vocab-size", 500, *flags, "--out", folder).out
    source = "text" if "--no-source-eos" in flags else "text <eos>"
    assert f"A source is `{source}`, and its labels are `text <eos>`." in printed
    code = textwrap.dedent(printed.partition("these IDs:")[2])
    small = "MarianConfig(d_model=16, encoder_layers=1, decoder_layers=1,"
    exec(code.replace("MarianConfig(", small), names := {})
    pair = TranslationTokenizer.load(folder)
    pair.check_model(names["model"])
    assert call(names["tok"]) == call(pair)
