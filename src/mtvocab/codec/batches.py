"""Puts IDs into the training format: padded arrays for a loop, and Arrow lists for a dataset."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import lists
from mtvocab.core.standard import Template
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import BOS_ID, EOS_ID, PAD_ID


def prepare_batch(
    sources: Sequence[Sequence[int]],
    targets: Sequence[Sequence[int]],
    pad_id: int = PAD_ID,
    bos_id: int = BOS_ID,
    eos_id: int = EOS_ID,
    *,
    return_tensors: Literal["np", "pt"] = "np",
) -> dict[str, Any]:
    """Pad bare IDs into `source`, `target_input` and `target_output`, for a loop of your own.

    - `sources`, `targets`: a row of IDs for each sentence, without special tokens.
    - `pad_id`, `bos_id`, `eos_id`: the IDs to pad and to frame with. The defaults are 0, 2 and 3.
    - `return_tensors`: `"np"` for NumPy's arrays, or `"pt"` for torch's tensors.

    >>> batch = prepare_batch([[5, 6, 7], [8]], [[9, 10], [11]])
    >>> for name, rows in batch.items():
    ...     print(name, rows.tolist())
    source [[5, 6, 7], [8, 0, 0]]
    target_input [[2, 9, 10], [2, 11, 3]]
    target_output [[9, 10, 3], [11, 3, 0]]

    An empty source becomes `[eos_id]`. Give the loss `ignore_index=pad_id`.
    """
    if len(sources) != len(targets) or not len(sources):
        raise MtvocabError(
            f"Got {len(sources)} sources and {len(targets)} targets. "
            "A batch needs at least one source, and one target for each."
        )
    if return_tensors not in ("np", "pt"):
        raise MtvocabError(f"return_tensors is 'np' or 'pt', not {return_tensors!r}.")
    source = [row or [eos_id] for row in _checked_rows(sources, "source", {pad_id, bos_id})]
    target = [
        [bos_id, *row, eos_id] for row in _checked_rows(targets, "target", {pad_id, bos_id, eos_id})
    ]
    framed = _padded(target, pad_id)
    batch = {
        "source": _padded(source, pad_id),
        "target_input": framed[:, :-1].copy(),
        "target_output": framed[:, 1:].copy(),
    }
    if return_tensors == "np":
        return batch
    try:
        import torch
    except ImportError:
        raise MtvocabError("return_tensors='pt' needs torch: install the `torch` extra.") from None
    return {name: torch.from_numpy(rows) for name, rows in batch.items()}


def _checked_rows(rows: Sequence[Any], name: str, specials: set[int]) -> list[list[int]]:
    """Return the rows as lists. Refuse one that is no list of IDs, or holds one of `specials`."""
    checked = []
    for number, row in enumerate(rows, 1):
        ids = np.asarray(row)
        if ids.ndim != 1 or (len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0)):
            raise MtvocabError(f"{name} {number} is {quote(row)}, not a list of token IDs.")
        checked.append(ids.tolist())
        if not specials.isdisjoint(checked[-1]):
            raise MtvocabError(
                f"{name} {number} is already framed or padded with special tokens: "
                f"{quote(checked[-1])}. "
                "Encode it with add_special_tokens=False."
            )
    return checked


def _padded(rows: list[list[int]], pad_id: int) -> NDArray[np.int64]:
    width = max(map(len, rows))
    return np.array([row + [pad_id] * (width - len(row)) for row in rows], np.int64)


def frame(ids: pa.ListArray, template: Template) -> pa.ListArray:
    """Put the tokens of `template` around every row. An empty row always gets `<eos>`.

    >>> frame(pa.array([[7, 9], []]), "bare").to_pylist()
    [[7, 9], [3]]
    """
    lengths = ids.value_lengths().to_numpy()
    grows = (lengths == 0) | (template != "bare")
    values = np.insert(ids.flatten().to_numpy(), np.cumsum(lengths)[grows], EOS_ID)
    ended = lists(values, lengths + grows)
    return prepend(ended, BOS_ID) if template == "bos_eos" else ended


def truncate(ids: pa.ListArray, length: int, *, from_left: bool = False) -> pa.ListArray:
    """Cut each row down to `length` IDs, from its end or else from its start.

    >>> truncate(pa.array([[7, 8, 9], [7]]), 2, from_left=True).to_pylist()
    [[8, 9], [7]]
    """
    lengths = ids.value_lengths().to_numpy()
    if lengths.max(initial=0) <= length:
        return ids
    ends, rows = np.cumsum(lengths), pc.list_parent_indices(ids).to_numpy()
    position = np.arange(len(rows))
    depth = ends[rows] - 1 - position if from_left else position - (ends - lengths)[rows]
    return lists(ids.flatten().to_numpy()[depth < length], np.minimum(lengths, length))


def prepend(ids: pa.ListArray, id_: int | NDArray[np.int32]) -> pa.ListArray:
    """Start each row with an ID: the same for all, or one for each.

    >>> prepend(pa.array([[7, 9], []]), 4).to_pylist()
    [[4, 7, 9], [4]]
    """
    lengths = ids.value_lengths().to_numpy()
    return lists(
        np.insert(ids.flatten().to_numpy(), np.cumsum(lengths) - lengths, id_), lengths + 1
    )


def constant_like(ids: pa.ListArray, value: int) -> pa.ListArray:
    """Return rows as long as those of `ids` that hold only `value`, as a mask does."""
    lengths = ids.value_lengths().to_numpy()
    return lists(np.full(lengths.sum(), value, np.int8), lengths)
