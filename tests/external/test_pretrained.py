"""Published checkpoints are extended and shrunk. The manual's figures come from here."""

import re
import sys

import ctranslate2
import pytest
import sacrebleu
from transformers import AutoTokenizer

from checkpoints import cuts, extend_by_russian, load, shrink_to
from mtvocab import MtvocabError, adapt_model, extend_tokenizer, shrink_tokenizer
from support import ROOT, SAMPLE, download, multi30k, ntrex, python, run, shared, succeed

pytestmark = pytest.mark.external

T5, CHAT = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
XLM_R = "FacebookAI/xlm-roberta-base"
PUBLISHED = [T5, XLM_R, "facebook/bart-large-cnn", "openai-community/gpt2"]
ONLINE = {"HF_HUB_OFFLINE": "0"}


@pytest.mark.parametrize("name", [*PUBLISHED, CHAT])
def test_extending_and_shrinking(name, tmp_path):
    extend_by_russian(download(name), tmp_path, 1000)
    shrink_to(download(name), tmp_path, multi30k("en", "val"))
    if name in (T5, CHAT):
        for edit in ("extended", "shrunk"):
            converter = ctranslate2.converters.TransformersConverter(str(tmp_path / edit))
            converter.convert(str(tmp_path / f"{edit}-ct2"))


def test_a_name_on_the_hub_and_a_chat_template(tmp_path):
    options = ["--only-used", "--no-keep-alphabet", "--out", tmp_path]
    python(
        "from mtvocab.cli.main import run; run()",
        "shrink",
        CHAT,
        SAMPLE / "val.de",
        *options,
        env=ONLINE,
    )
    old, new = (AutoTokenizer.from_pretrained(folder) for folder in (download(CHAT), tmp_path))
    chat = [{"role": "user", "content": (SAMPLE / "val.de").read_text().splitlines()[0]}]
    text = old.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert "helpful AI assistant" in text
    assert new.tokenize(text) == old.tokenize(text)
    assert len(new) < len(old) / 10


def test_t5_learns_russian_and_keeps_its_english():
    old, held_out = AutoTokenizer.from_pretrained(download(T5)), ntrex("ru")[1800:]
    new = extend_tokenizer(old, {"ru": ntrex("ru")[:1800]}, 2000, verbose=False)
    words = sum(len(line.split()) for line in held_out)
    assert round(sum(len(row) - 1 for row in cuts(new, held_out)) / words, 2) == 2.35
    english = ntrex("en") + multi30k("en")[::10]
    both = zip(cuts(old, english), cuts(new, english), strict=True)
    [changed] = [before for before, after in both if before != after]
    assert old.unk_token in changed  # for a fraction, whose slash the Russian has too


def same_lines(old, new, lines):
    return sum(map(list.__eq__, cuts(old, lines), cuts(new, lines))) / len(lines)


def captions():
    return {language: multi30k(language) for language in ("en", "de")}


def test_a_shrunk_t5_translates_news_as_well(tmp_path):
    def bleu(tok, model):
        tok.save_pretrained(tmp_path), model.save_pretrained(tmp_path)
        converter = ctranslate2.converters.TransformersConverter(str(tmp_path))
        translator = ctranslate2.Translator(converter.convert(str(tmp_path / "ct2"), force=True))
        sources = cuts(tok, [f"translate English to German: {x}" for x in ntrex("en")[1800:]])
        results = translator.translate_batch(sources, beam_size=1, max_batch_size=64)
        written = [tok.convert_tokens_to_string(result.hypotheses[0]) for result in results]
        return sacrebleu.corpus_bleu(written, [ntrex("de")[1800:]]).score

    old, model = load(download(T5))
    scores = [bleu(old, model)]
    for options in ({}, {"vocab_size": 24_000}, {"only_used": True}):
        new = shrink_tokenizer(old, captions(), verbose=False, **options)
        scores.append(bleu(new, adapt_model(model, old, new)))
        print(len(new), model.num_parameters(), scores)
        old = new
    before, by_default, sized, only_used = scores
    assert before > 25
    assert by_default >= before - 0.2
    assert sized > only_used + 5


def test_xlm_r_shrunk_by_captions_cuts_news_as_before():
    old, news = AutoTokenizer.from_pretrained(download(XLM_R)), ntrex("en") + ntrex("de")
    by_script = shrink_tokenizer(old, captions(), verbose=False)
    sized = shrink_tokenizer(old, captions(), 65_000, verbose=False)
    print(len(by_script), same_lines(old, sized, news))
    assert len(by_script) < 0.52 * len(old)
    assert same_lines(old, by_script, news) == 1
    assert same_lines(old, sized, news) >= 0.6


def test_smollm2_learns_german_and_keeps_its_english():
    old, english, german = AutoTokenizer.from_pretrained(download(CHAT)), ntrex("en"), ntrex("de")
    new = extend_tokenizer(old, german[:1800], 1500, old_text=english[:1500], verbose=False)
    words = sum(len(line.split()) for line in german[1800:])
    assert len(new) == len(old) + 1500
    assert sum(map(len, cuts(new, german[1800:]))) / words <= 1.87
    assert same_lines(old, new, english[1500:]) >= 0.95


@pytest.mark.filterwarnings("ignore:The text gave only")
@pytest.mark.parametrize("language", ["hi", "ru"])
def test_a_new_script_changes_no_english_line_of_smollm2(language):
    old = AutoTokenizer.from_pretrained(download(CHAT))
    new = extend_tokenizer(old, ntrex(language)[:1800], 1500, verbose=False)
    assert len(new) > len(old) + 1200
    assert same_lines(old, new, ntrex("en")) == 1


def test_what_t5s_normaliser_removes_is_named_or_refused(capsys):
    old = AutoTokenizer.from_pretrained(download(T5))
    extend_tokenizer(old, ["ile\u0301-e\u0323\u0301ko\u0323\u0301"] * 30)
    assert "text (held out) loses U+0301" in capsys.readouterr().err
    for character in "\n\u200c":
        with pytest.raises(MtvocabError, match="cannot get a token"):
            extend_tokenizer(old, required_characters=character)


def test_the_example_trains_the_new_rows(tmp_path):
    download(CHAT)
    script, options = ROOT / "examples" / "train_new_rows.py", ["--steps", 3, "--lines", 3]
    printed = run(sys.executable, script, shared("ntrex").parent, "--out", tmp_path, *options)
    before, edited, _, trained = map(float, re.findall(r"German captions ([\d.]+)", printed))
    assert max(before, trained) < edited
    assert len(AutoTokenizer.from_pretrained(tmp_path)) == 49_152 + 500


@pytest.mark.parametrize("name", [T5, "facebook/bart-large-cnn", "openai-community/gpt2", CHAT])
def test_a_published_checkpoint_passes_verify(name):
    assert "Differs" not in succeed("verify", download(name), download(name)).out
