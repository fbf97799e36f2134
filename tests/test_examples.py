"""The scripts behind the manual's real runs work, on the sample and for a few steps."""

import re
import sys

import pytest

from support import ROOT, run

pytestmark = pytest.mark.external

SAMPLE = ROOT / "data" / "sample"


def example(name, *arguments):
    return run(sys.executable, ROOT / "examples" / f"{name}.py", *arguments)


def test_a_model_is_trained_served_and_given_another_language(tmp_path):
    model = tmp_path / "model"
    output = example("train_translation", SAMPLE, "--out", model, "--steps", 3)
    for part in ("BLEU|nrefs:1|case:mixed", "chrF2|", "Wiese. ->"):
        assert part in output

    test = SAMPLE / "test.de", SAMPLE / "test.en"
    output = example("serve_translation", model, *test, "--lines", 2, "--max-length", 8)
    assert re.search(r"CTranslate2 int8 +[\d.]+ +[\d.]+ +[\d.]+%", output)

    for split in ("train", "test"):
        (tmp_path / f"{split}.de").write_text("Ein Hund.\nEin Hund.\n", encoding="utf-8")
        (tmp_path / f"{split}.en").write_text("A dog.\nA dog.\n", encoding="utf-8")
        (tmp_path / f"{split}.fr").write_text("Un garçon.\nUn garçon.\n", encoding="utf-8")
    output = example("add_language", model, tmp_path, "--minutes", 0, "--shrink-to", 400)
    sizes = [int(size.replace(",", "")) for size in re.findall(r"([\d,]+) tokens", output)]
    as_it_is, extended, _, shrunk = sizes
    assert extended > as_it_is > shrunk == 400
