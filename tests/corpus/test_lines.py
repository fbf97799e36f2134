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

from mtvocab import MtvocabError
from mtvocab._support.files import read_json
from mtvocab.cli.main import main
from mtvocab.corpus import lines
from support import cli, on_sample, succeed, write

TEXT = "Grüße\n\nzwei drei\n".encode()


def read_lines(path):
    return [line for block in lines.read_blocks(path) for line in block.to_pylist()]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("clean", TEXT),
        ("bom", b"\xef\xbb\xbf" + TEXT),
        ("crlf", TEXT.replace(b"\n", b"\r\n")),
        ("cr", TEXT.replace(b"\n", b"\r")),
        ("cr.gz", gzip.compress(TEXT.replace(b"\n", b"\r")[:-1], mtime=0)),
        ("joined", "\ufeffGrüße\n\ufeff\n\ufeff\ufeffzwei drei\n\ufeff".encode()),
        ("no-final-newline", TEXT[:-1]),
        ("a.gz", gzip.compress(TEXT, mtime=0)),
        ("a.BZ2", bz2.compress(TEXT)),
        ("a.xz", lzma.compress(b"\xef\xbb\xbf" + TEXT)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, data):
    assert read_lines(write(tmp_path / name, data)) == ["Grüße", "", "zwei drei"]


@pytest.mark.filterwarnings("error")
def test_a_cr_inside_a_line_of_an_lf_file_stays(tmp_path):
    path = write(tmp_path / "a", "eins\u2028zwei\x85drei\na\rb\x0c\n")
    assert read_lines(path) == ["eins\u2028zwei\x85drei", "a\rb\x0c"]
    assert read_lines(write(path, "a\rb\rc\rd\n")) == ["a\rb\rc\rd"]


def test_a_byte_order_mark_stays_inside_a_sentence_and_in_a_list_of_tokens(tmp_path):
    assert read_lines(write(tmp_path / "a", "a\ufeffb\t\ufeffc\n")) == ["a\ufeffb\tc"]
    tokens = write(tmp_path / "tokens", "\ufeffa\r\ufeff\r\0\r")
    assert list(lines.read_lines(tokens)) == ["a", "\ufeff", "\0"]


def test_encode_reads_joined_files_and_cr_as_clean_text(tmp_path):
    on_sample().save(tmp_path)
    clean = succeed("encode", tmp_path, stdin="Ein Hund.\nA dog.\n")
    for text in ("\ufeffEin Hund.\n\ufeffA dog.\n", "Ein Hund.\rA dog.\r"):
        assert succeed("encode", tmp_path, stdin=text) == clean


@given(
    st.lists(st.text("aü \u2028", max_size=9), max_size=9),
    st.integers(1, 12),
    st.sampled_from(["\r\n", "\r", "\n\ufeff"]),
)
def test_block_size_changes_nothing(tmp_path_factory, rows, size, end):
    path = write(tmp_path_factory.mktemp("lines") / "a", "\ufeff" + "".join(r + end for r in rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK_BYTES", size)
        assert read_lines(path) == rows


@pytest.mark.parametrize(
    ("data", "line"),
    [(b"Ein\0 Hund\nzwei\n", 1), (b"one\ntwo\n\0\0\0\0", 3), ("你好\n好\n".encode("utf-16-le"), 2)],
)
def test_a_nul_is_a_bad_line_that_is_named_with_both_of_its_causes(tmp_path, data, line):
    with pytest.raises(MtvocabError, match=rf"a:{line}: holds a NUL .*x00.* UTF-16.* damaged"):
        read_lines(write(tmp_path / "a", data))


@pytest.mark.parametrize(
    ("encoding", "line"), [("latin-1", 3), ("utf-16", 1), ("utf-16-le", 1), ("utf-16-be", 1)]
)
def test_other_encodings_are_named_with_their_line(tmp_path, monkeypatch, encoding, line):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 2)
    path = write(tmp_path / "a.de", "first\ntwo\nGrüße\n".encode(encoding))
    with pytest.raises(MtvocabError, match=rf"a\.de:{line}: not UTF-8"):
        read_lines(path)


@pytest.mark.parametrize("data", [TEXT, gzip.compress(TEXT)[:-9]], ids=["plain", "truncated"])
def test_a_broken_archive(tmp_path, data):
    with pytest.raises(MtvocabError, match=r"a\.gz: cannot be read"):
        read_lines(write(tmp_path / "a.gz", data))


def test_a_line_past_the_limit(tmp_path):
    longest = b"x" * lines.MAX_LINE_BYTES
    assert len(read_lines(write(tmp_path / "a", b"a\n" + longest + b"\n"))) == 2
    with pytest.raises(MtvocabError, match=r"b:2: .* 8 MiB"):
        read_lines(write(tmp_path / "b", b"a\n" + b"x" * 10_000_000 + b"\n"))


def test_a_long_file_with_cr_line_ends(tmp_path):
    assert read_lines(write(tmp_path / "a", b"one line\r" * 2_000_000)) == ["one line"] * 2_000_000


def test_a_config_has_the_same_line_ends_and_a_limit(tmp_path):
    config = write(tmp_path / "a.yaml", "# A comment\rlowercase: true\rvocab_size: many\r")
    assert "a.yaml:3: vocab_size cannot be 'many'" in cli("train", "--config", config).err
    huge = write(tmp_path / "a.yaml.gz", gzip.compress(bytes(1 << 20)) * 3000)
    result = cli("train", "--config", huge)
    assert (result.status, "limit of 4 MiB" in result.err) == (1, True)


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
    assert read_lines(write(tmp_path / f"a.{kind}", data)) == ["one", "two", "three"]


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_damaged_later_stream_is_an_error(tmp_path, kind):
    stream = COMPRESS[kind](TEXT)
    for rest in (b"X" + stream[1:] + stream, stream[:3], stream[:-4]):
        with pytest.raises(MtvocabError, match="cannot be read"):
            read_lines(write(tmp_path / f"a.{kind}", stream + rest))


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_compressed_file_of_no_bytes_is_an_error(tmp_path, kind):
    assert read_lines(write(tmp_path / f"a.{kind}", COMPRESS[kind](b""))) == []
    with pytest.raises(MtvocabError, match="no bytes at all"):
        read_lines(write(tmp_path / f"a.{kind}", b""))


def test_a_long_zstd_window_is_named(tmp_path):
    made_by_zstd_long_31 = bytes.fromhex("28b52ffd04a82100006f6e650adf166809")
    with pytest.raises(MtvocabError, match=r"too much memory.*\).* `zstd -dc --long=31`"):
        read_lines(write(tmp_path / "a.zst", made_by_zstd_long_31))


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
