"""Published tokenizers, on all of NTREX. The manual's figures come from here."""

import functools
import re
import shutil
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from mtvocab import import_tokenizer
from support import NTREX_LANGUAGES, ROOT, ntrex, python
from toolkit_support import processor, their_ids

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

T5, XLM_R = "google-t5/t5-small", "FacebookAI/xlm-roberta-base"


def download(repository, name, folder):
    """The file alone: beside a model's config, it would be read as a part of that checkpoint."""
    code = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))"
    file = python(code, repository, name, env={"HF_HUB_OFFLINE": "0"}).strip()
    return Path(shutil.copy(file, folder))


@functools.cache
def news():
    return [line for language in NTREX_LANGUAGES for line in ntrex(language)]


@pytest.mark.parametrize(
    ("repository", "name", "special_ids"),
    [(T5, "spiece.model", [0, 2, 2, 1]), (XLM_R, "sentencepiece.bpe.model", [0, 0, 1, 2])],
)
def test_a_sentencepiece_model_matches_as_the_manual_says(repository, name, special_ids, tmp_path):
    path = download(repository, name, tmp_path)
    tok = import_tokenizer(path)
    rows = zip(their_ids(tok, news()), processor(path.read_bytes()).encode(news()), strict=True)
    same = sum(ours == theirs for ours, theirs in rows)
    manual = (ROOT / "docs" / "toolkits.md").read_text()
    assert re.search(rf"{repository}.*\| {same:,} of {len(news()):,}", manual), same
    assert tok.original_ids[:4] == special_ids


@pytest.mark.parametrize(("repository", "special_ids"), [(T5, [0, 2, 2, 1]), (XLM_R, [1, 3, 0, 2])])
def test_a_tokenizer_json_keeps_its_own_numbering(repository, special_ids, tmp_path):
    path, lines = download(repository, "tokenizer.json", tmp_path), news()[::10]
    theirs = Tokenizer.from_file(str(path)).encode_batch(lines, add_special_tokens=False)
    tok = import_tokenizer(path)
    assert their_ids(tok, lines) == [encoding.ids for encoding in theirs]
    assert tok.original_ids[:4] == special_ids
    assert tok.encode("a <eos> b </s>").count(3) == 1
