"""Writes and reads `token_counts.parquet`: how often each token occurred in each language."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab._support.protection import protect
from mtvocab.core.backend import tokens_of
from mtvocab.errors import damaged


def token_counts_bytes(backend: Tokenizer, token_counts: Mapping[str, Counts]) -> bytes:
    """Return a Parquet table of the tokens, with their frequencies in each language."""
    tokens = tokens_of(backend)
    columns = {"id": np.arange(len(tokens)), "token": tokens}
    columns |= {f"{language}_count": counts for language, counts in token_counts.items()}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return bytes(sink.getvalue())


def read_token_counts(path: Path, backend: Tokenizer) -> dict[str, Counts]:
    """Return the saved token frequencies by language; empty if there are none."""
    if not path.exists():
        return {}
    protect(path)
    remedy = "Copy it again, or delete it: it only holds token frequencies."
    try:
        table = pq.ParquetFile(path).read()
        tokens = table["token"].to_pylist()
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, str(error).rstrip("."), remedy) from None
    # Tokens may have been added since, but a table that stops short of the model's is stale.
    if tokens != tokens_of(backend)[: max(len(tokens), backend.get_vocab_size(False))]:
        raise damaged(path, "it counts another vocabulary", remedy)
    return {
        name.removesuffix("_count"): table[name].to_numpy()
        for name in table.column_names
        if name.endswith("_count")
    }
