import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtvocab import MtvocabError, MtvocabWarning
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


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 3), ("utf-16", 1), ("utf-16-le", 1)])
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


def test_cr_line_ends_are_pointed_out(tmp_path):
    with pytest.warns(MtvocabWarning, match="CR but no LF"):
        assert len(list(read_lines(write(tmp_path / "a", "one\rtwo\r")))) == 1
