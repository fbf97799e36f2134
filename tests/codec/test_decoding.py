import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import decoders

from mtvocab import JointBPETokenizer, MtvocabError
from mtvocab.codec.decoding import Decoder
from mtvocab.core.backend import deep_copy, tags_of
from support import PIPELINES, ROOT, awkward_text, bare, on_sample


def backend_of(tok):
    return tok._data().source.backend


def both_ways(decoder, rows):
    texts = decoder.decode_rows(rows)
    assert decoder.decode_lists(pa.array(rows, pa.list_(pa.int64()))).to_pylist() == texts
    return texts


@pytest.mark.parametrize("pipeline", PIPELINES)
@given(st.lists(awkward_text, min_size=1, max_size=4))
def test_the_text_is_that_of_the_backends_decoder(pipeline, lines):
    tok = on_sample(pipeline)
    backend, rows = backend_of(tok), tok(lines)["input_ids"]
    assert tok.batch_decode(rows, False) == backend.decode_batch(rows, False)
    untagged = [[id_ for id_ in row if id_ not in tags_of(backend)] for row in rows]
    assert both_ways(tok._decoder(), rows) == backend.decode_batch(untagged)


@given(st.lists(st.lists(st.integers(0, 820) | st.just(-100), max_size=6), max_size=4))
def test_whatever_a_model_emits_decodes_alike_in_python_and_arrow(rows):
    for pipeline in ("bytes-tags", "suffix-tags"):
        assert len(both_ways(on_sample(pipeline)._decoder(), rows)) == len(rows)


@pytest.mark.parametrize("foreign", [False, True])
def test_a_character_that_is_cut_off_spoils_no_other(foreign):
    backend = deep_copy(backend_of(tok := on_sample("bytes-tags")))
    if foreign:
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    assert both_ways(Decoder(backend), [bare(tok, "dog 山川海")[:-1]]) == ["dog 山川\ufffd\ufffd"]


def test_a_negative_id_is_refused_in_arrow_too():
    with pytest.raises(MtvocabError, match="-7 is not a token ID"):
        on_sample()._decoder().decode_lists(pa.array([[5, -100, -7]]))


def test_the_tags_of_a_first_version_folder():
    tok = JointBPETokenizer.load(ROOT / "tests/saved/v1/joint")
    assert tok.decode(bare(tok, "Ein <2en> Hund"), False) == "Ein <2en> Hund"
