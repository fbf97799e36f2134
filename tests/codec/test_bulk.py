import copy
import functools
import pickle
import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from mtvocab import MtvocabError
from mtvocab.codec import fast, piece_encoder, word_cache
from mtvocab.codec.bulk import BulkEncoder, words_are_independent
from mtvocab.codec.splitter import Splitter
from mtvocab.core.pipeline import build_backend
from mtvocab.core.standard import standard_copy
from mtvocab.settings import Settings, TextSettings
from mtvocab.specials import BYTE_TOKENS, SPECIAL_TOKENS
from support import (
    ENGINES,
    PIPELINES,
    awkward_text,
    bare,
    held_out,
    merging_with,
    multi30k,
    ntrex,
    on_multi30k,
    on_sample,
    sample,
    trained,
)


def encode(encoder, lines):
    return encoder.encode(pa.array(lines, pa.string())).to_pylist()


def started(backend, engine):
    """An encoder whose merges `engine` applies, however little or much text it gets."""
    with merging_with(engine) as got:
        encoder = BulkEncoder(backend)
        encode(encoder, ["qx"])
    assert any(got) == (engine == "gigatoken")
    return encoder


# gigatoken needs byte fallback, which goes with every pipeline that has the prefix marker.
BOTH_ENGINES = [
    *((name, "tokenizers") for name in PIPELINES),
    *((name, "gigatoken") for name in PIPELINES if "suffix" not in name),
]


@functools.cache
def tokenizer_for(pipeline, engine):
    if engine == "tokenizers":
        return on_sample(pipeline)
    return trained(sample("de") + sample("en"), 1000, **PIPELINES[pipeline])


@functools.cache
def shared_encoder(pipeline, engine="tokenizers"):
    return started(tokenizer_for(pipeline, engine).backend_tokenizer, engine)


@pytest.mark.parametrize(("pipeline", "engine"), BOTH_ENGINES)
@pytest.mark.external
def test_ids_equal_the_plain_call_on_real_text(pipeline, engine):
    backend = standard_copy(on_multi30k(pipeline).backend_tokenizer, "bare")
    assert words_are_independent(backend)
    lines = (held_out() + multi30k("de") + multi30k("en"))[:: 1 if pipeline == "default" else 5]
    blocks = (pa.array(lines[start : start + 5000]) for start in range(0, len(lines), 5000))
    encoded = started(backend, engine).encode_blocks(blocks)
    ours = [row for ids in encoded for row in ids.to_pylist()]
    assert ours == [encoding.ids for encoding in backend.encode_batch_fast(lines)]


@pytest.mark.parametrize(("pipeline", "engine"), BOTH_ENGINES)
@given(lines=st.lists(awkward_text, min_size=1, max_size=6))
@example(
    lines=["", " ", "a \u0301b", "▁ ▁a a▁", "<eos> <2de> x<2de> <2de>. eng_Latn", "¨ \xa0 a\nb"]
)
def test_ids_equal_the_plain_call_on_any_text(pipeline, engine, lines):
    expected = bare(tokenizer_for(pipeline, engine), lines)
    assert encode(shared_encoder(pipeline, engine), lines) == expected


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_character_is_split_as_the_pipeline_splits_it(pipeline):
    backend = on_sample(pipeline).backend_tokenizer
    points = [*range(0x21, 0x3100), *range(0xFB00, 0x10000), *range(0x1F300, 0x1F400)]
    words = [f"{char}A{char}1{char}.{char}▁{char}" for char in map(chr, points)]
    normalize = backend.normalizer.normalize_str if backend.normalizer else str
    expected = [[p for p, _ in backend.pre_tokenizer.pre_tokenize_str(normalize(w))] for w in words]
    assert (
        Splitter(Settings(vocab_size=800, **PIPELINES[pipeline]).resolved())
        .split(pa.array(words))
        .to_pylist()
        == expected
    )


def test_a_digit_of_any_unicode_version_is_a_piece_of_its_own():
    """Arrow, Python and `tokenizers` each have their own tables."""
    cut = on_sample("symbols").backend_tokenizer.pre_tokenizer.pre_tokenize_str
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))
    digits = normalizers.Replace(Regex(r"\P{N}+"), "").normalize_str(every)
    words = ["\U00016d71\U00016d72", *(digit * 2 for digit in digits)]
    splitter = Splitter(Settings(split_digits=True, unicode_form="none"))
    assert splitter.split(pa.array(words)).to_pylist() == [[p for p, _ in cut(w)] for w in words]


def test_the_model_sees_a_word_once_however_many_blocks_hold_it(monkeypatch):
    encoder = BulkEncoder(on_sample().backend_tokenizer)
    seen, split = [], Splitter.split
    monkeypatch.setattr(Splitter, "split", lambda s, w: seen.extend(w.to_pylist()) or split(s, w))
    for lines in (["der Hund"], ["Hund der"], ["der Mann"]):
        assert encode(encoder, lines) == bare(on_sample(), lines)
    assert seen == ["der", "Hund", "Mann"]


@pytest.mark.parametrize(
    "vocab",
    [
        {"▁": 0, "▁a": 1, "a": 2, "b": 3, "<unk>": 4},
        {"▁": 0, "▁a": 7, "a": 2, "b": 5, "<unk>": 1},
    ],
    ids=["unk-is-not-1", "gaps"],
)
def test_our_pipeline_around_a_foreign_numbering(vocab):
    backend = Tokenizer(models.BPE(vocab, [("▁", "a")], unk_token="<unk>"))
    backend.pre_tokenizer = on_sample().backend_tokenizer.pre_tokenizer
    lines = ["ab ?a a", "x b ab"]
    assert encode(BulkEncoder(backend), lines) == [backend.encode(line).ids for line in lines]


@pytest.mark.parametrize("limit", [("MAX_BYTES", 1000), ("_SLOT_BITS", 3), ("_LONGEST_BYTES", 4)])
def test_a_full_cache_changes_nothing(monkeypatch, limit):
    monkeypatch.setattr(word_cache, *limit)
    encoder = BulkEncoder(on_sample().backend_tokenizer)
    for lines in (sample("de")[:99], sample("en"), sample("de"), sample("en")):
        assert encode(encoder, lines) == bare(on_sample(), lines)


@pytest.mark.parametrize(
    ("change", "independent"),
    [
        (lambda b: setattr(b, "normalizer", normalizers.Replace("n H", "n")), False),
        (lambda b: setattr(b, "pre_tokenizer", pre_tokenizers.Metaspace(split=False)), False),
        (lambda b: setattr(b, "pre_tokenizer", None), False),
        (lambda b: setattr(b.pre_tokenizer[0], "prepend_scheme", "first"), False),
        (lambda b: b.add_tokens(["Ein Hund"]), False),
        (lambda b: b.add_tokens([AddedToken("Hund", lstrip=True)]), False),
        (lambda b: b.add_tokens(["Hun"]), False),
        (lambda b: b.add_tokens([AddedToken("Hun", normalized=False)]), True),
        (lambda b: setattr(b, "pre_tokenizer", pre_tokenizers.Whitespace()), True),
    ],
)
def test_foreign_pipelines(change, independent):
    tok = copy.deepcopy(on_sample())
    change(tok.backend_tokenizer)
    assert words_are_independent(tok.backend_tokenizer) == independent
    lines = [*sample("de")[:20], "", "a  <eos>"]
    assert encode(BulkEncoder(tok.backend_tokenizer), lines) == bare(tok, lines)


@pytest.mark.parametrize("normalizer", [normalizers.NFC(), normalizers.NFKC()], ids=str)
def test_the_normaliser_leaves_alone_what_python_does_not_know(normalizer):
    """Otherwise Python's `is_normalized` could not stand in for it."""
    unknown = [c for c in map(chr, range(0x20000)) if unicodedata.category(c) == "Cn"]
    text = " ".join(f"x\u0345{char}\u0334{char}" for char in unknown)
    assert normalizer.normalize_str(text) == text


def test_the_encoder_pickles_and_takes_any_kind_of_strings():
    encoder, lines = pickle.loads(pickle.dumps(shared_encoder("default"))), ["Ein <eos>", ""]
    for kind in (pa.large_string(), pa.string_view()):
        assert encoder.encode(pa.array(lines, kind)).to_pylist() == bare(on_sample(), lines)
    with pytest.raises(MtvocabError, match="Row 2 is null"):
        encoder.encode(pa.array(["a", None]))


@functools.cache
def on_chinese(symbols, engine):
    tok = trained(ntrex("zh")[:300], 2500, symbols=symbols)
    return tok, started(tok.backend_tokenizer, engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("symbols", [(), ("的人",)], ids=str)
@given(st.lists(st.text("的人们美国政府一个在，。龘𠀀 a▁", max_size=20), min_size=1, max_size=4))
def test_text_without_spaces_gets_the_plain_ids(symbols, engine, lines):
    (tok, encoder), lines = on_chinese(symbols, engine), [*lines, "美国政府表示，他们的人" * 3]
    assert encode(encoder, lines) == bare(tok, lines)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("pipeline", ["default", "raw", "symbols"])
def test_the_model_gets_a_huge_piece_in_parts(monkeypatch, pipeline, engine):
    line = "".join(filter(str.isalpha, "".join(sample("de")))) * 10
    encoder, longest = shared_encoder(pipeline, engine), []
    module, joining = (fast, "terminated") if engine == "gigatoken" else (piece_encoder, "joined")
    join = getattr(module, joining)

    def watched(pieces, *size):
        longest.append(max(map(len, pieces.to_pylist()), default=0))
        return join(pieces, *size)

    monkeypatch.setattr(module, joining, watched)
    lines = ["Ein Hund", line, "qx bellt"]
    assert encode(encoder, lines) == bare(tokenizer_for(pipeline, engine), lines)
    assert max(longest) < 8_000 < len(line)


@pytest.mark.parametrize("pipeline", ["default", "raw", "symbols"])
def test_the_parts_of_a_huge_piece_are_not_joined_into_a_huge_word(monkeypatch, pipeline):
    line = "".join(filter(str.isalpha, "".join(sample("de")))) * 10
    longest, call = [], piece_encoder.encode_texts

    def watched(tokenizer, texts):
        longest.append(max(map(len, texts), default=0))
        return call(tokenizer, texts)

    monkeypatch.setattr(piece_encoder, "encode_texts", watched)
    assert encode(shared_encoder(pipeline), [line]) == bare(on_sample(pipeline), [line])
    assert max(longest) < 10_000 < len(line)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "merges",
    [
        [("<0xC3>", "<0xA9>")],
        [("a", "<0x0A>")],
        [("<unk>", "a")],
        [("<", "0"), ("<0", "x"), ("<0x", "4"), ("<0x4", "a"), ("<0x4a", ">")],
    ],
    ids=["of-bytes", "with-the-separator", "with-unk", "that-spell-a-byte"],
)
def test_merges_that_training_never_makes(merges, engine):
    tokens = [*SPECIAL_TOKENS, *BYTE_TOKENS, *"▁a<0x4>", *map("".join, merges)]
    settings = TextSettings(byte_fallback="<unk>" not in merges[0], split_punctuation=False)
    backend = standard_copy(build_backend(settings, tokens, merges), "bare")
    lines = ["a aé éa J", "<0x4a> aJ 好a好"]
    with merging_with(engine):
        assert encode(BulkEncoder(backend), lines) == [backend.encode(line).ids for line in lines]


def test_a_slice_of_lines():
    lines = pa.array(sample("de"))
    ids = shared_encoder("default").encode(lines[5:9]).to_pylist()
    assert (ids, encode(shared_encoder("default"), [])) == (
        bare(on_sample(), sample("de")[5:9]),
        [],
    )
