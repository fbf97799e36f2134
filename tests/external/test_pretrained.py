"""Published checkpoints are extended and shrunk. The manual's figures come from here."""

import sys

import ctranslate2
import pytest
import sacrebleu
from transformers import AutoTokenizer

from checkpoints import cuts, extend_by_russian, load, shrink_to
from mtvocab import adapt_model, extend_tokenizer, shrink_tokenizer
from support import ROOT, SAMPLE, download, multi30k, ntrex, python, run, succeed, write

pytestmark = pytest.mark.external

T5, CHAT = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED = [T5, "FacebookAI/xlm-roberta-base", "facebook/bart-large-cnn", "openai-community/gpt2"]
ONLINE = {"HF_HUB_OFFLINE": "0"}


@pytest.mark.parametrize("name", [*PUBLISHED, CHAT])
def test_extending_and_shrinking(name, tmp_path):
    extend_by_russian(download(name), tmp_path, 1000, joins_digits=name == CHAT)
    shrink_to(download(name), tmp_path, multi30k("en", "val"))
    if name in (T5, CHAT):
        for edit in ("extended", "shrunk"):
            converter = ctranslate2.converters.TransformersConverter(str(tmp_path / edit))
            converter.convert(str(tmp_path / f"{edit}-ct2"))


def test_a_name_on_the_hub_and_a_chat_template(tmp_path):
    options = ["--no-keep-alphabet", "--out", tmp_path]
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
    assert sum(len(row) - 1 for row in cuts(new, held_out)) / words <= 2.35
    english = ntrex("en") + multi30k("en")[::10]
    both = zip(cuts(old, english), cuts(new, english), strict=True)
    [changed] = [before for before, after in both if before != after]
    assert old.unk_token in changed  # for a fraction, whose slash the Russian has too


def test_a_shrunk_t5_translates_as_well(tmp_path):
    def bleu(tok, model, folder):
        tok.save_pretrained(folder), model.save_pretrained(folder)
        ctranslate2.converters.TransformersConverter(str(folder)).convert(str(folder / "ct2"))
        sources = cuts(tok, [f"translate English to German: {x}" for x in multi30k("en", "test")])
        results = ctranslate2.Translator(str(folder / "ct2"), intra_threads=1).translate_batch(
            sources, beam_size=1, max_batch_size=64, max_decoding_length=80
        )
        written = [tok.convert_tokens_to_string(result.hypotheses[0]) for result in results]
        return sacrebleu.corpus_bleu(written, [multi30k("de", "test")]).score

    old, model = load(download(T5))
    before = bleu(old, model, tmp_path / "old")
    new = shrink_tokenizer(old, multi30k("en") + multi30k("de"))
    after = bleu(new, adapt_model(model, old, new), tmp_path / "new")
    print(len(new), model.num_parameters(), before, after)
    assert before > 25
    assert after >= before - 0.3


def test_the_fine_tuning_example_runs(tmp_path):
    download(T5)
    for language in ("en", "ru"):
        write(tmp_path / f"news.{language}", "\n".join(ntrex(language)[:1802]))
    script = ROOT / "examples" / "t5_into_russian.py"
    printed = run(sys.executable, script, tmp_path, "--out", tmp_path / "t5", "--epochs", 0.004)
    assert "chrF2" in printed
    assert len(AutoTokenizer.from_pretrained(tmp_path / "t5")) == 34_100


@pytest.mark.parametrize("name", [T5, "facebook/bart-large-cnn", "openai-community/gpt2", CHAT])
def test_a_published_checkpoint_passes_verify(name):
    assert "Differs" not in succeed("verify", download(name), download(name)).out
