"""A Spark `DataFrame` as a corpus. Only the modules in this folder import `pyspark`."""

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError


def is_frame(value: object) -> bool:
    sql = sys.modules.get("pyspark.sql")  # nobody holds a DataFrame without having imported it
    return sql is not None and isinstance(value, sql.DataFrame)


def frame_corpus(frame: Any, columns: Sequence[str] | None) -> Corpus:
    """Each column is a language. Spark starts to work when the counts are read."""
    from mtvocab.corpus.spark.columns import NAME, default_columns, require_batch, text_column
    from mtvocab.corpus.spark.counting import counted

    require_batch(frame)
    names = tuple(dict.fromkeys(columns or default_columns(frame)))
    texts = [text_column(frame, name) for name in names]
    return Corpus(NAME, names, _OnTheExecutors(), counted=counted(frame, names, texts))


class _OnTheExecutors:
    def __iter__(self) -> NoReturn:
        raise MtvocabError(
            "This needs the text itself, and only word counts leave a Spark DataFrame. "
            "Pass a sample, such as frame.limit(100_000).toArrow()['de'].to_pylist()."
        )
