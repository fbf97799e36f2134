"""Reads a Spark `DataFrame` as a corpus.

The modules of this folder import `pyspark`, so they are imported only once `is_frame` says yes.
"""

import sys


def is_frame(value: object) -> bool:
    """Tell whether `value` is a Spark `DataFrame`, without importing Spark."""
    sql = sys.modules.get("pyspark.sql")  # nobody holds a DataFrame without having imported it
    return sql is not None and isinstance(value, sql.DataFrame)
