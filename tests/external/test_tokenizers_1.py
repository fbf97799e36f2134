"""Saved files under `tokenizers` 1.0, which cannot be installed beside `transformers`."""

import json

import pytest
from hypothesis import given, settings

from mtvocab import JointBPETokenizer, import_eole
from mtvocab.specials import UNICODE_WHITESPACE
from support import (
    PIPELINES,
    SYMBOLS,
    environment,
    held_out,
    multi30k,
    on_multi30k,
    on_sample,
    run,
    shared,
    symbol_text,
    trained,
    write,
)

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

CODE = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.")
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
texts = json.load(sys.stdin)
print(json.dumps([list(compiled.encode(text, encode_special_tokens=True).ids) for text in texts]))
"""


def assert_same_ids(tok, folder, more=()):
    texts = [
        *held_out(),
        "",
        "type <eos> here",
        "<2de> x<2de> eng_Latn  Ü e\u0301 ▁a 🦊",
        *more,
    ]
    texts += [" ", " \ta ▁ b\xa0 ▁▁c\t", "a <2de>  b"]
    tok.save(folder)
    python = environment("tokenizers1") / "python"
    theirs = json.loads(run(python, "-c", CODE, folder / "tokenizer.json", input=json.dumps(texts)))
    rows = zip(texts, tok(texts)["input_ids"], theirs, strict=True)
    assert [text for text, one, other in rows if one != other] == []


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_trained(tmp_path, pipeline):
    assert_same_ids(on_multi30k(pipeline), tmp_path)


@pytest.fixture(scope="module")
def lines_with_symbols():
    """Drawn ahead, since each comparison starts a process."""
    lines = []
    settings(max_examples=1000)(given(symbol_text)(lambda line: lines.append(line)))()
    return lines


@pytest.mark.parametrize(
    "options",
    [
        {"symbols": SYMBOLS},
        {"symbols": SYMBOLS, "split_punctuation": False, "byte_fallback": True},
        {"split_digits": True, "max_token_length": 4, "required_characters": "€+"},
        {"symbols": SYMBOLS, "split_punctuation": False, "language_tags": [">>fr<<"]},
        {"symbols": SYMBOLS, "split_punctuation": False, "keep_unicode_spaces": True},
        {"keep_unicode_spaces": True, "language_tags": [">>fr<<", "<2de>"], "unicode_form": "none"},
        {"word_marker": "suffix", "keep_unicode_spaces": True},
    ],
)
def test_symbols_and_piece_settings(tmp_path, lines_with_symbols, options):
    spaced = f"Oui\xa0!\v\f\r\t{UNICODE_WHITESPACE}\x1c"
    tok = trained([*multi30k("de", "val"), spaced, spaced], 1500, **options)
    more = ["5 € + 3 = 2024", ">>fr<< qq>>fr<< y qq>>fr<<qq", spaced]
    assert_same_ids(tok, tmp_path, [*lines_with_symbols, *more])


def test_edited(tmp_path, lines_with_symbols):
    french = multi30k("fr", "val")
    bigger = on_sample("bytes-tags").extend(
        french, add=500, language_tags=["<2fr>"], symbols=SYMBOLS
    )
    for tok in (bigger, bigger.shrink(french, vocab_size=700)):
        assert_same_ids(tok, tmp_path, [*lines_with_symbols, "<2fr> Un chien. <2fr>"])


@pytest.mark.parametrize(
    ("vocab", "model"),
    [
        ("bpe", "bpe.codes"),
        ("sp_bpe", "sp_bpe.model"),
        ("sp_unigram", "sp_unigram.model"),
        ("bpe", None),
    ],
)
def test_imported(tmp_path, vocab, model):
    tok = import_eole(
        shared(f"eole/{vocab}.vocab"), model and shared(f"eole/{model}"), approximate=not model
    )
    assert_same_ids(tok, tmp_path)


def test_imported_words(tmp_path):
    assert_same_ids(import_eole(write(tmp_path / "v", "Ein\nHund\n<eos>\nthe\n")), tmp_path)


def test_converted(tmp_path):
    tokens = ["<pad>", "<unk>", "<bos>", "<eos>", "</w>", "e", "n", "en</w>"]
    content = {
        "token_to_id": {token: id_ for id_, token in enumerate(tokens)},
        "merges": [["n", "</w>"], ["e", "n</w>"]],
    }
    assert_same_ids(
        JointBPETokenizer.load(write(tmp_path / "a.json", json.dumps(content))), tmp_path
    )
