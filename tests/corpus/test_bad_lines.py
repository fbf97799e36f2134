import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError, MtvocabWarning, load_parallel
from mtvocab.corpus.corpora import Reading
from mtvocab.corpus.inputs import as_corpora
from support import SAMPLE, SAMPLE_ARGS, cli, files_in, succeed, trained, write

RECORD = b'{"src": "a", "tgt": "b"}'
UNIT = '<tu><tuv lang="{}"><seg>a</seg></tuv><tuv lang="{}"><seg>b</seg></tuv></tu>\n'
pq.write_table(
    pa.table({"src": ["a", "x", None, "a"], "tgt": ["b", None, "x", "b"]}), _sink := io.BytesIO()
)

# Two good rows around two bad ones, and where the first bad one is.
FILES = {
    "a.txt": (b"a\tb\nx\nx\xff\tx\na\tb\n", "a.txt:2"),
    "nul.txt": (b"x\0\tx\na\tb\nx\t\0\0\na\tb\n", "nul.txt:1: holds a NUL"),
    "tab.txt": (b"a\tb\nx\tx\tx\n\xff\na\tb\n", "tab.txt:2"),
    "quoted.tsv": (
        b'"src"\t"tgt"\n"a"\t"b"\n"x""x"\t"x"\t"x"\n"\xff"\t"x"\n"a"\t"b"\n',
        "quoted.tsv:3",
    ),
    "long.txt": (b"a\tb\n" + b"x" * 20_000_000 + b"\nx\tx\tx\na\tb\n", "long.txt:2"),
    "a.csv": (b'src,tgt\na,b\nx,x,x\n"x"x,x\na,b\n', "a.csv:3"),
    "a.jsonl": (b'%s\n{"src": null, "tgt": "x"}\n{"src\n%s' % (RECORD, RECORD), "row 2"),
    "a.json": (b'[%s,\nnull,{"src": "\xff", "tgt": "x"},%s]' % (RECORD, RECORD), "a.json:2"),
    "a.parquet": (_sink.getvalue(), "'tgt', row 2"),
    "a.tmx": (
        '<tmx><header srclang="de"/>'
        + "".join(UNIT.format(*c) for c in [("de", "en"), *[("de-AT", "de-CH")] * 2, ("de", "en")])
        + "</tmx>",
        "a.tmx:2",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_bad_rows_are_an_error_or_are_skipped_and_reported(tmp_path, name):
    content, first = FILES[name]
    command = ["count", "--pairs", write(tmp_path / name, content), "--out", tmp_path / "out"]
    refused = cli(*command)
    assert (refused.status, "--skip-bad-lines" in refused.err) == (1, True)
    report = succeed(*command, "--skip-bad-lines").err
    assert first in report.partition("skipped 2 bad lines. The first: ")[2]
    assert pq.read_table(tmp_path / "out").to_pydict() == {
        "word": ["a", "b"],
        "count": [2, 2],
        "language": ["src", "tgt"],
    }


@pytest.mark.parametrize(
    "row",
    [
        b'x;"x\xff\nx;x"',
        b'"x;x\nx\xff";x',
        b'"x\xff\nx\xff";x',
        b'x;"' + b"x" * 13_000_000 + b'\nx;x"',
        b'"x\n' + b"x" * 13_000_000 + b'";x' + b"x" * 5_000_000,
    ],
    ids=["opening", "closing", "both", "long opening", "long closing"],
)
def test_a_csv_row_of_two_lines_goes_as_a_whole(tmp_path, row):
    path = write(tmp_path / "a.csv", row + b'\na,;b.\na,;b.\n"a,";"b."\n')
    result = succeed("count", "--pairs", path, "--skip-bad-lines", "--out", tmp_path / "out")
    assert "skipped 2 bad lines" in result.err
    counts = pq.read_table(tmp_path / "out", columns=["word", "count"]).to_pydict()
    assert counts == {"word": ["a,", "b."], "count": [3, 3]}


def test_skipping_gives_the_files_of_the_clean_text(tmp_path):
    crawl = write(tmp_path / "de", b"Gr\xfc\xdfe\n" + (SAMPLE / "train.de").read_bytes())
    inputs = ["--src", crawl, *SAMPLE_ARGS[2:], "--skip-bad-lines", "--vocab-size", 300]
    report = succeed("train", *inputs, "--out", tmp_path / "a").err
    assert f"skipped 1 bad line. The first: {crawl}:1: not UTF-8" in report
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 300, "--out", tmp_path / "b")
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")


def test_python_values_are_skipped_too():
    (corpus,) = as_corpora(["a", None, "\ud800", "b"], None, Reading(skip_bad_lines=True))
    with pytest.warns(MtvocabWarning, match="skipped 2 bad lines. The first: text, row 2"):
        assert [lines.to_pylist() for (lines,) in corpus.blocks] == [["a", "b"]]


def test_skipping_is_offered_as_a_keyword_and_only_where_it_exists(tmp_path):
    path = write(tmp_path / "a", b"Hund\n\xff\n")
    with pytest.raises(MtvocabError, match=r"a:2: .* skip_bad_lines=True\.$"):
        trained(path)
    with pytest.raises(MtvocabError, match=r"a:2: .* UTF-16\)\.$"):
        load_parallel(path, path)
    held_out = cli("train", *SAMPLE_ARGS, "--val-src", path, "--out", tmp_path / "out").err
    assert ("a:2: not UTF-8" in held_out, "skip" in held_out.rpartition("a:2")[2]) == (True, False)


@pytest.mark.parametrize("command", ["encode", "decode"])
def test_aligned_output_never_skips(tmp_path, command):
    assert cli(command, tmp_path, "--skip-bad-lines").status == 2
