"""Symbols, required characters, digits and the length of tokens."""

import functools
import warnings

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from transformers import AutoTokenizer

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning, TranslationTokenizer, sweep
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.core.pipeline import recognise
from support import (
    SAMPLE_ARGS,
    SYMBOLS,
    bare,
    cli,
    multi30k,
    on_sample,
    sample,
    symbol_text,
    trained,
)

TEXT = [*sample("de"), *sample("en"), *["12 345 a1 <b>x</b> ｟ph1｠ <em> <e <0 ..."] * 9]
VARIANTS = {
    "default": {},
    "unsplit": {"split_punctuation": False},
    "digits": {"split_digits": True, "max_token_length": 4, "lowercase": True},
    "unsplit-digits": {"split_punctuation": False, "split_digits": True},
}


@functools.cache
def with_symbols(variant):
    return trained(TEXT, 900, symbols=SYMBOLS, byte_fallback=True, **VARIANTS[variant])


@pytest.fixture(scope="module", params=VARIANTS)
def every_form(request, tmp_path_factory):
    tok, folder = with_symbols(request.param), tmp_path_factory.mktemp("symbols")
    tok.save(folder)
    stock, bulk = AutoTokenizer.from_pretrained(folder), BulkEncoder(tok._data().source.backend)
    return tok, TranslationTokenizer.load(folder), stock, bulk


@settings(max_examples=150)
@given(symbol_text)
@example("<b><eos></b> 1<pad> <b><0x41>")
@example("<b><b>> {0}{0}} x<b")
def test_symbols_round_trip_with_the_same_ids_everywhere(every_form, text):
    tok, pair, stock, bulk = every_form
    ids = bare(tok, text)
    assert ids == bare(pair, text) == bare(stock, text) == bulk.encode(pa.array([text]))[0].as_py()
    assert tok.decode(ids) == stock.decode(ids) == " ".join(text.split())
    assert min(ids, default=4) >= 4


def test_a_symbol_is_one_token_and_the_longest_wins():
    tok = with_symbols("default")
    assert [tok.id_to_token[id_] for id_ in range(4, 4 + len(SYMBOLS))] == list(SYMBOLS)
    pieces = tok.tokenize("Ein <b>Hund</b> <b>>{0}")
    assert pieces == ["▁Ein", "▁", "<b>", *tok.tokenize("<b>Hund")[2:], "</b>", "▁", "<b>>", "{0}"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"split_punctuation": False, "split_digits": True}, "x 1>>fr<< y >>fr<<1"),
        ({"split_punctuation": False}, "x qq>>fr<< qq<2de> y"),
        ({"split_punctuation": False, "split_digits": True, "lowercase": True}, "x 1>>FR<< y"),
        ({}, "x a=> y"),
        ({"unicode_form": "nfkc"}, "x a＝＞ y"),
    ],
)
def test_a_tag_that_touches_a_word_stays_text(tmp_path, options, text):
    tags = [">>fr<<", "<2de>", "=>"]
    tok = trained(TEXT, 500, symbols=["qq"], language_tags=tags, byte_fallback=True, **options)
    tok.save(tmp_path)
    backend, ids = tok._data().source.backend, bare(tok, text)
    assert tok.decode(ids) == recognise(backend).normalized(text)
    assert bare(AutoTokenizer.from_pretrained(tmp_path), text) == ids
    assert BulkEncoder(backend).encode(pa.array([text])).to_pylist() == [ids]
    assert tok.tokenize(">>fr<< <2de> =>") == tags


def test_symbols_with_commas_between_are_refused(tmp_path):
    result = cli("train", *SAMPLE_ARGS, "--symbols", "<b>,</b>", "--out", tmp_path)
    assert (result.status, "--symbols '<b>' '</b>'" in result.err) == (2, True)
    for refuse in (JointBPETokenizer, on_sample().extend, functools.partial(sweep, TEXT)):
        with pytest.raises(MtvocabError, match=r'symbols=\["<b>", "</b>"\]'):
            refuse(symbols=["<b>,</b>"])
    with warnings.catch_warnings(action="error", category=MtvocabWarning):
        trained(TEXT, 200, symbols=["{0,number}", ",", "<br>,"])


def test_symbols_are_left_out_of_training_but_counted():
    plain = trained(["ein Hund ▁"] * 5, symbols=["｟ph1｠"])
    marked = trained(["ein Hund｟ph1｠ ｟ph1｠"] * 5, symbols=["｟ph1｠"])
    assert marked.token_to_id == plain.token_to_id
    assert marked._data().source.token_counts["text"][4] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symbols": ["<b>"], "word_marker": "suffix"}, "symbols does not work"),
        ({"split_digits": True, "word_marker": "suffix"}, "split_digits does not work"),
        ({"symbols": ["<BT>"], "lowercase": True}, "turns it into '<bt>'"),
        ({"symbols": ["｟ph｠"], "unicode_form": "nfkc"}, "never be found"),
        ({"symbols": ["<a href>"]}, "whitespace"),
        ({"symbols": ["<eos>"]}, "reserved"),
        ({"symbols": "<b>"}, "symbols cannot be"),
        ({"symbols": ["<2de>"], "language_tags": ["<2de>"]}, "holds the tag"),
        ({"required_characters": 5}, "as a string"),
        ({"max_token_length": 0}, "max_token_length cannot be 0"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(MtvocabError, match=message):
        JointBPETokenizer(**options)


@pytest.mark.parametrize("options", [{}, {"word_marker": "suffix"}, {"character_coverage": 0.99}])
def test_required_characters(options):
    tok = trained(sample("de"), 400, required_characters="€+ 35", **options)
    assert (len(tok), tok.decode(tok.encode("5 € + 3 €3+"))) == (400, "5 € + 3 €3+")


@pytest.mark.parametrize("variant", ["digits", "unsplit-digits"])
def test_each_digit_is_a_piece(variant):
    assert with_symbols(variant).tokenize("345 a12") == ["▁", "3", "4", "5", "▁a", "1", "2"]


@pytest.mark.parametrize("marker", ["prefix", "suffix"])
@pytest.mark.parametrize("limit", [2, 5])
def test_max_token_length_fills_the_vocabulary(marker, limit):
    tok = trained(multi30k("de", "val"), 400, max_token_length=limit, word_marker=marker)
    texts = {t: t.removeprefix("▁").removesuffix("</w>") for t in map("".join, tok.merges)}
    marked = [text for token, text in texts.items() if text != token]
    assert (len(tok), max(map(len, texts.values())), max(map(len, marked))) == (400, limit, limit)


def test_symbols_past_the_limit_are_refused(tmp_path):
    symbols = [f"<x{number}>" for number in range(5001)]
    tok = trained(TEXT, 5500, symbols=symbols[:-1])
    assert tok.tokenize("<x4999>")[-1] == "<x4999>"
    result = cli("train", "--src", tmp_path / "unread", "--symbols", *symbols, "--out", tmp_path)
    assert (result.status, "the limit is 5,000" in result.err) == (2, True)
    for refuse in (lambda: JointBPETokenizer(symbols=symbols), lambda: tok.add_tokens(symbols[-1])):
        with pytest.raises(MtvocabError, match="5,001 symbols, and the limit is 5,000"):
            refuse()
