"""A default folder, in a training script that has never heard of mtvocab."""

import json
import sys
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from mtvocab import TranslationTokenizer, verify
from support import SAMPLE_ARGS, run, sample, succeed, write

pytestmark = pytest.mark.external


@pytest.mark.parametrize("flags", [[], ["--separate"]], ids=["joint", "separate"])
def test_a_stock_script_learns_to_translate_and_to_stop(tmp_path, flags):
    folder, out = tmp_path / "tok", tmp_path / "model"
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 1000, *flags, "--out", folder)
    german, english = sample("de")[:8], sample("en")[:8]
    files = [write(tmp_path / n, "\n".join(t)) for n, t in (("de", german), ("en", english))]
    driver = Path(__file__).with_name("stock_driver.py")
    printed = run(sys.executable, driver, folder, out, 100, *files, *files)
    result = json.loads(printed.splitlines()[-1])
    assert result["stopped"] == 1
    assert result["bleu"] > 80  # on pairs that it has learned by heart

    before, after = TranslationTokenizer.load(folder), TranslationTokenizer.load(out)
    stock = AutoTokenizer.from_pretrained(out)
    batches = [dict(tok(german, text_target=english)) for tok in (before, after, stock)]
    assert batches[0] == batches[1] == batches[2]
    assert verify(before, out)
