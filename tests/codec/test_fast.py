import functools
import json
import multiprocessing
import sys
import tomllib

import gigatoken
import pyarrow as pa
import pytest
from datasets import Dataset
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from mtvocab import MtvocabWarning, TranslationTokenizer, encode_dataset
from mtvocab.codec import fast, piece_encoder
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.piece_encoder import PieceEncoder
from mtvocab.specials import BYTE_TOKENS
from support import (
    ENGINES,
    ROOT,
    SAMPLE,
    SAMPLE_ARGS,
    bare,
    files_in,
    merging_with,
    on_sample,
    python,
    sample,
    succeed,
    trained,
)

LINES = [*sample("de", "val"), "Noël 好 🦊"]


@functools.cache
def with_bytes():
    return trained(sample("de") + sample("en"), 1000)


def encoded(lines=LINES):
    return BulkEncoder(with_bytes().backend_tokenizer).encode(pa.array(lines)).to_pylist()


@pytest.fixture
def calls(monkeypatch):
    """Lists the pieces of each call of gigatoken. The first call is the probe."""
    seen, merge = [], fast._Gigatoken.merge
    monkeypatch.setattr(fast._Gigatoken, "merge", lambda s, p: seen.append(p) or merge(s, p))
    return seen


@st.composite
def merge_lists(draw):
    """Merges in any order, of which several may make one token, as in an imported vocabulary."""
    tokens, merges = [*"ab▁好"], []
    for _ in range(draw(st.integers(1, 25))):
        merges.append((draw(st.sampled_from(tokens[:12])), draw(st.sampled_from(tokens))))
        tokens = list(dict.fromkeys([*tokens, "".join(merges[-1])]))
    return tokens, draw(st.permutations(merges))


@settings(max_examples=60)
@example(([*"ab▁好"], []), ["a", "▁ "])
@given(merge_lists(), st.lists(st.text("aab▁好é.\0 ", min_size=1, max_size=80), min_size=1))
def test_any_merges_are_applied_as_by_tokenizers(vocabulary, pieces):
    tokens, merges = vocabulary
    vocab = {token: id_ for id_, token in enumerate(["<unk>", *tokens, *BYTE_TOKENS])}
    model = models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True)
    with merging_with("gigatoken") as got:
        ids = PieceEncoder(Tokenizer(model)).encode(pa.array(pieces)).to_pylist()
    assert got == [True]
    assert ids == [[token.id for token in model.tokenize(piece)] for piece in pieces]


def test_every_character_gets_the_ids_of_tokenizers():
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, sys.maxunicode + 1, 97)]
    text = "".join(map(chr, points)).replace("\n", "")
    pieces = [text[start : start + 20] for start in range(0, len(text), 20)]
    plain = Tokenizer(with_bytes().backend_tokenizer.model)
    with merging_with("gigatoken") as got:
        ids = PieceEncoder(plain).encode(pa.array(pieces)).to_pylist()
    assert (got, ids) == ([True], [row.ids for row in plain.encode_batch_fast(pieces)])


def test_it_takes_over_once_there_is_enough_text(calls):
    encoder, ids = BulkEncoder(with_bytes().backend_tokenizer), []
    spelled = str.maketrans("0123456789", "enistrahul")
    blocks = [[f"Hund{n}".translate(spelled) for n in range(k, 180_000, 3)] for k in range(3)]
    for number, lines in enumerate(blocks):
        ids.append(encoder.encode(pa.array(lines)).to_pylist()[::500])
        assert len(calls) == [0, 2, 3][number]
    assert ids == [bare(with_bytes(), lines[::500]) for lines in blocks]


def without_a_merge(model):
    del model["merges"][-1]


def in_another_order(model):
    model["merges"][0], model["merges"][30] = model["merges"][30], model["merges"][0]


def with_other_bytes(model):
    vocab = model["vocab"]
    vocab["<0xF0>"], vocab["<0xE5>"] = vocab["<0xE5>"], vocab["<0xF0>"]


def unreadable(model):
    del model["vocab"]


@pytest.mark.parametrize("fault", [without_a_merge, in_another_order, with_other_bytes, unreadable])
def test_an_engine_that_fails_the_probe_is_left_out(monkeypatch, fault):
    load = gigatoken.Tokenizer.from_json

    def load_with_fault(text):
        fault((spec := json.loads(text))["model"])
        return load(json.dumps(spec))

    monkeypatch.setattr(gigatoken.Tokenizer, "from_json", load_with_fault)
    monkeypatch.setattr(piece_encoder, "FAST_AFTER_BYTES", 0)
    with pytest.warns(MtvocabWarning, match="gigatoken (gives other IDs|fails)"):
        assert encoded() == bare(with_bytes(), LINES)


def test_only_the_pinned_version_is_used(monkeypatch, calls):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["fast"] == [f"gigatoken=={fast.VERSION}"]
    monkeypatch.setattr(fast, "VERSION", "0.9.0")
    with merging_with("gigatoken"):
        assert (encoded(), calls) == (bare(with_bytes(), LINES), [])


@pytest.mark.parametrize("pipeline", ["default", "suffix"])
def test_it_is_not_tried_without_byte_fallback(pipeline, calls):
    with merging_with("gigatoken"):
        ids = BulkEncoder(on_sample(pipeline).backend_tokenizer).encode(pa.array(LINES))
    assert (ids.to_pylist(), calls) == (bare(on_sample(pipeline), LINES), [])


@pytest.mark.filterwarnings("ignore:.*tokens are <unk>")
def test_each_use_of_it_gives_what_tokenizers_gives(tmp_path):
    def results(folder):
        succeed("train", *SAMPLE_ARGS, "--vocab-size", 1000, "--out", folder)
        yield files_in(folder)
        yield succeed("encode", folder, stdin="\n".join(LINES)).out
        yield succeed("stats", folder, SAMPLE / "val.de", "--json").out.replace(str(folder), "")
        pairs = Dataset.from_dict({"src": LINES, "tgt": LINES})
        yield encode_dataset(pairs, TranslationTokenizer.load(folder))[:]

    found = {engine: [] for engine in ENGINES}
    for engine in ENGINES:
        with merging_with(engine) as got:
            for result in results(tmp_path / engine):
                found[engine].append(result)
                assert set(got) == {engine == "gigatoken"}
                got.clear()
    assert found["gigatoken"] == found["tokenizers"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_in_a_process_forked_after_its_use():
    with merging_with("gigatoken") as got:
        expected = encoded()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(encoded).get(timeout=60) == expected
    assert got == [True]


def test_it_leaves_awkward_unimported(tmp_path):
    with_bytes().save(tmp_path)
    code = """
import sys
from mtvocab.cli.main import main
from mtvocab.codec import piece_encoder
piece_encoder.FAST_AFTER_BYTES = 0
main(["encode", sys.argv[1]])
print(sys.modules.keys() & {"gigatoken", "awkward"})
"""
    assert python(code, tmp_path, input="Hund\n").endswith("{'gigatoken'}\n")
