"""Published checkpoints are extended and shrunk. The manual's figures come from here."""

import functools
import operator

import ctranslate2
import pytest
import sacrebleu
from transformers import AutoTokenizer

from checkpoints import cuts, extend_by_russian, load, shrink_to
from mtvocab import adapt_model, extend_tokenizer, shrink_tokenizer
from support import SAMPLE, multi30k, ntrex, python

pytestmark = pytest.mark.external

T5, CHAT = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED = [T5, "FacebookAI/xlm-roberta-base", "facebook/bart-large-cnn", "openai-community/gpt2"]
ONLINE = {"HF_HUB_OFFLINE": "0"}


@functools.cache
def download(name):
    code = (
        "import sys; from mtvocab.formats.checkpoints import download; "
        "print(download(sys.argv[1], with_weights=True))"
    )
    return python(code, name, env=ONLINE).strip()


@pytest.mark.parametrize("name", [*PUBLISHED, CHAT])
def test_extending_and_shrinking(name, tmp_path):
    extend_by_russian(download(name), tmp_path, 1000)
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
    english = ntrex("en") + multi30k("en")
    assert sum(map(operator.ne, cuts(old, english), cuts(new, english))) == 0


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
