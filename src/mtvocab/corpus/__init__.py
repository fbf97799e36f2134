"""Reads text. Every input becomes a `Corpus`: a stream of blocks of lines, as Arrow arrays.

`inputs` decides what a caller's argument is, and picks the reader for a file: `delimited` for TSV
and CSV, `json_records`, `tmx`, or `records` for Parquet. `lines` turns bytes into lines, and raises
or skips the bad ones. `kinds` refuses input that is not sentences.
"""
