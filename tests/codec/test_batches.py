import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mtvocab import MtvocabError, prepare_batch
from mtvocab.codec.batches import frame, truncate


def test_numpy_or_torch_with_other_ids_and_empty_rows():
    ids = {"pad_id": 9, "bos_id": 8, "eos_id": 7}
    arrays = prepare_batch([[], np.array([1, 2])], [[], [0]], **ids)
    tensors = prepare_batch([[], torch.tensor([1, 2])], [[], [0]], **ids, return_tensors="pt")
    expected = {
        "source": [[7, 9], [1, 2]],
        "target_input": [[8, 7], [8, 0]],
        "target_output": [[7, 9], [0, 7]],
    }
    for batch, dtype in ((arrays, np.int64), (tensors, torch.int64)):
        assert {name: rows.tolist() for name, rows in batch.items()} == expected
        assert batch["source"].dtype == dtype


@pytest.mark.parametrize(
    ("sources", "targets", "message"),
    [
        ([[5], [6]], [[5]], "2 sources and 1 targets"),
        ([], [], "at least one"),
        ([[5]], [[2, 5, 3]], "target 1 is already framed"),
        (["Hund"], [[5]], "source 1 is 'Hund', not a list of token IDs"),
        ([5], [5], "not a list of token IDs"),
    ],
)
def test_mistakes(sources, targets, message):
    with pytest.raises(MtvocabError, match=message):
        prepare_batch(sources, targets)


@given(st.lists(st.lists(st.integers(4, 9), max_size=6), max_size=6), st.integers(1, 5))
def test_arrow_rows_are_cut_and_framed_like_lists(rows, length):
    ids = pa.array(rows, pa.list_(pa.int32()))
    assert frame(truncate(ids, length), "eos").to_pylist() == [[*r[:length], 3] for r in rows]
    from_left = frame(truncate(ids, length, from_left=True), "bare")
    assert from_left.to_pylist() == [row[-length:] or [3] for row in rows]
    assert frame(ids, "bos_eos").to_pylist() == [[2, *row, 3] for row in rows]
