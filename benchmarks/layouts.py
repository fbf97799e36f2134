"""A corpus written again: as records, as a translation memory, or cut into many files."""

import itertools
import json
from functools import partial
from xml.sax.saxutils import escape

from corpora import once


def records(text, suffix):
    """The pairs as one `.jsonl`, `.json` or `.tmx` file, with the columns `de` and `en`."""
    return once(text.folder / f"pairs{suffix}", partial(_write_records, text))


def parquet(text):
    return once(text.folder / "pairs.parquet", partial(_write_parquet, text))


def parts(text, count):
    """The text as `count` files of equally many lines."""
    folder = once(text.folder / f"parts-{count}", partial(_write_parts, text, count))
    return sorted(folder.iterdir())


def _write_records(text, path):
    layout = {".jsonl": _json_lines, ".json": _json_array, ".tmx": _tmx}[path.suffix]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(layout(zip(_lines(text.src), _lines(text.tgt), strict=True)))


def _write_parquet(text, path):
    import pyarrow as pa  # here, to keep it out of the measuring process
    import pyarrow.parquet as pq

    table = pa.table({"de": list(_lines(text.src)), "en": list(_lines(text.tgt))})
    pq.write_table(table, path, row_group_size=50_000)


def _json_lines(pairs):
    for german, english in pairs:
        yield json.dumps({"de": german, "en": english}, ensure_ascii=False) + "\n"


def _json_array(pairs):
    for index, line in enumerate(_json_lines(pairs)):
        yield ("," if index else "[") + line
    yield "]\n"


def _tmx(pairs):
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<tmx version="1.4"><header srclang="de"/><body>\n'
    for pair in pairs:
        yield "<tu>"
        for language, line in zip(("de", "en"), pair, strict=True):
            yield f'<tuv xml:lang="{language}"><seg>{escape(line)}</seg></tuv>'
        yield "</tu>\n"
    yield "</body></tmx>\n"


def _write_parts(text, count, folder):
    folder.mkdir(exist_ok=True)
    total = sum(1 for _ in _lines(text.both))
    with text.both.open("rb") as lines:
        for number in range(count):
            size = (total + number) // count
            (folder / f"{number:03}.txt").write_bytes(b"".join(itertools.islice(lines, size)))


def _lines(path):
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1] for line in file)
