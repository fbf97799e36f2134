import bz2
import gzip
import lzma
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab._support.files import read_json
from mtvocab.cli.main import main
from mtvocab.corpus import lines
from mtvocab.corpus.lines import read_lines
from support import write

TEXT = "Grüße\n\nzwei drei\n".encode()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("clean", TEXT),
        ("bom", b"\xef\xbb\xbf" + TEXT),
        ("crlf", TEXT.replace(b"\n", b"\r\n")),
        ("no-final-newline", TEXT[:-1]),
        ("a.gz", gzip.compress(TEXT)),
        ("a.BZ2", bz2.compress(TEXT)),
        ("a.xz", lzma.compress(b"\xef\xbb\xbf" + TEXT)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, data):
    assert list(read_lines(write(tmp_path / name, data))) == ["Grüße", "", "zwei drei"]


@pytest.mark.filterwarnings("error")
def test_only_lf_ends_a_line(tmp_path):
    path = write(tmp_path / "a", "eins\u2028zwei\x85drei\na\rb\x0c\n")
    assert list(read_lines(path)) == ["eins\u2028zwei\x85drei", "a\rb\x0c"]


@given(st.lists(st.text("aü \u2028", max_size=9), max_size=9), st.integers(1, 12))
def test_block_size_changes_nothing(tmp_path_factory, rows, size):
    path = write(
        tmp_path_factory.mktemp("lines") / "a", "\ufeff" + "".join(r + "\r\n" for r in rows)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", size)
        assert list(read_lines(path)) == rows


@pytest.mark.parametrize("data", [b"Ein\0 Hund\nzwei\n", "one\ntwo\n".encode("utf-16-le")])
def test_a_nul_in_the_first_line_is_named_with_both_of_its_causes(tmp_path, data):
    with pytest.raises(MtvocabError, match=r"a:1: holds a NUL byte, at .*x00.* UTF-16.* damaged"):
        list(read_lines(write(tmp_path / "a", data)))


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 3), ("utf-16", 1)])
def test_other_encodings_are_named_with_their_line(tmp_path, monkeypatch, encoding, line):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 2)
    path = write(tmp_path / "a.de", "one\ntwo\nGrüße\n".encode(encoding))
    with pytest.raises(MtvocabError, match=rf"a\.de:{line}: not UTF-8"):
        list(read_lines(path))


@pytest.mark.parametrize("data", [TEXT, gzip.compress(TEXT)[:-9]], ids=["plain", "truncated"])
def test_a_broken_archive(tmp_path, data):
    with pytest.raises(MtvocabError, match=r"a\.gz: cannot be read"):
        list(read_lines(write(tmp_path / "a.gz", data)))


def test_a_line_past_the_limit(tmp_path):
    longest = b"x" * lines.MAX_LINE_BYTES
    assert len(list(read_lines(write(tmp_path / "a", b"a\n" + longest + b"\n")))) == 2
    with pytest.raises(MtvocabError, match=r"b:2: .* 8 MiB"):
        list(read_lines(write(tmp_path / "b", b"a\n" + b"x" * 10_000_000 + b"\n")))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("one\rtwo\r", "a:1: has CR but no LF"),
        ("one\rtwo\n", "a:1: has CR but no LF"),
        ("fine\none\rtwo\rthree\rfour\nfine\n", "a:2: has CR but no LF"),
        ("你好\n好\n".encode("utf-16-le"), "a:2: holds NUL"),
        ("one\ntwo\n\0\0\0\0", "a:3: holds NUL"),
        ("\ufeffone\n\ufefftwo\n\ufeffthree\n", "a:2: holds a byte order mark"),
    ],
)
def test_traces_of_an_accident_are_pointed_out_once(tmp_path, data, message):
    with pytest.warns(MtvocabWarning, match=message) as caught:
        list(read_lines(write(tmp_path / "a", data)))
    assert len(caught) == 1


def test_a_long_file_with_cr_line_ends(tmp_path):
    with pytest.raises(MtvocabError, match="holds CR"):
        list(read_lines(write(tmp_path / "a", b"one line\r" * 1_000_000)))


COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("kind", COMPRESS)
def test_every_stream_is_read(tmp_path, kind):
    padding = {"xz": bytes(4), "zst": b"\x50\x2a\x4d\x18\x01\0\0\0x"}.get(kind, b"")
    data = padding.join(map(COMPRESS[kind], [b"one\ntw", b"", b"o\n", b"three\n", b""]))
    assert list(read_lines(write(tmp_path / f"a.{kind}", data))) == ["one", "two", "three"]


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_damaged_later_stream_is_an_error(tmp_path, kind):
    stream = COMPRESS[kind](TEXT)
    for rest in (b"X" + stream[1:] + stream, stream[:3], stream[:-4]):
        with pytest.raises(MtvocabError, match="cannot be read"):
            list(read_lines(write(tmp_path / f"a.{kind}", stream + rest)))


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_compressed_file_of_no_bytes_is_an_error(tmp_path, kind):
    assert list(read_lines(write(tmp_path / f"a.{kind}", COMPRESS[kind](b"")))) == []
    with pytest.raises(MtvocabError, match="no bytes at all"):
        list(read_lines(write(tmp_path / f"a.{kind}", b"")))


def test_a_long_zstd_window_is_named(tmp_path):
    made_by_zstd_long_31 = bytes.fromhex("28b52ffd04a82100006f6e650adf166809")
    with pytest.raises(MtvocabError, match=r"too much memory.*\).* `zstd -dc --long=31`"):
        list(read_lines(write(tmp_path / "a.zst", made_by_zstd_long_31)))


def test_eager_reading_gives_what_has_arrived():
    reading, writing = os.pipe()
    blocks = lines.read_blocks(Path(f"/dev/fd/{reading}"), eager=True)
    with ThreadPoolExecutor(1) as pool, os.fdopen(writing, "wb", buffering=0) as writer:
        for data, expected in [
            (b"one\ntw\xc3", ["one"]),
            (b"\xb6\n\n", ["twö", ""]),
            (b"many\n" * 5000 + b"last", ["many"] * 5000),
        ]:
            writer.write(data)
            assert pool.submit(next, blocks).result(timeout=30).to_pylist() == expected
    assert [block.to_pylist() for block in blocks] == [["last"]]
    os.close(reading)


def test_json_that_nests_too_deeply_is_refused(tmp_path):
    with pytest.raises(MtvocabError, match="nested too deeply"):
        read_json(write(tmp_path / "a.json", "[" * 100_000))


@pytest.mark.parametrize("command", [["count", "-"], ["count", "--pairs", "-"]])
def test_a_closed_stdin_is_an_error(tmp_path, monkeypatch, capsys, command):
    monkeypatch.setattr(sys, "stdin", None)  # as Python leaves it after `<&-`
    assert main([*command, "--out", str(tmp_path / "out")]) == 1
    assert "stdin: is closed" in capsys.readouterr().err
