import gzip
import io
import json
import pickle
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError, load_parallel
from mtvocab.corpus.corpora import Reading
from mtvocab.corpus.inputs import as_corpora
from support import SAMPLE, cli, on_sample, sample, shared, succeed, write

LINES = sample("de")[:20]
TABLE = pa.table({"de": LINES})


def read(path, language="src", **options):
    (corpus,) = as_corpora({language: path}, None, Reading(**options))
    return [line for (lines,) in corpus.blocks for line in lines.to_pylist()]


def each(template):
    return "".join(template.format(line) + "\n" for line in LINES)


def cut(mark):
    return each("{}").replace("en ", f"e{mark}n ").replace("er ", f"e{mark}r ")


NOT_SENTENCES = {
    "is TMX": '<?xml version="1.0"?>\n<tmx version="1.4">\n' + each("<seg>{}</seg>"),
    "is XML": '<?xml version="1.0"?><xliff version="1.2">\n' + each("<source>{}</source>"),
    "is XML, SGML or HTML": "<!DOCTYPE html>\n" + each("{}<br>"),
    "is JSON, as in '{\"de": each('{{"de": "{}"}}'),
    "is JSON": json.dumps({"model": {"vocab": dict.fromkeys(LINES, 1)}}, indent=2),
    "is a table": "de,en\n" + each('"{0}","{0}"'),
    "subwords with @@": cut("@@ "),
    "subwords with ▁": each("▁{}").replace(" ", " ▁"),
    "subwords with ￭": cut("￭ "),
    "subwords with </w>": each("{}").replace(" ", "</w> "),
    "numbers or links": "17 4 250\n8 99\n",
    "has 3 columns (1 is 'Hi.', 2 is 'Hallo.', 3 is 'CC-BY')": "Hi.\tHallo.\tCC-BY\n",
    "has 2 columns (1 is '1'": "1\tHi.\n2\tHallo.\n",
    "has 2 columns": each("{0}\t{0}"),
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
}


@pytest.mark.parametrize("kind", NOT_SENTENCES)
def test_what_is_not_sentences_is_refused_unless_the_format_is_text(tmp_path, kind):
    path, out = write(tmp_path / "a", NOT_SENTENCES[kind]), tmp_path / "out"
    result = cli("train", "--src", path, "--skip-bad-lines", "--out", out)
    assert (result.status, kind in result.err, out.exists()) == (1, True, False)
    assert ("git lfs pull" if "LFS" in kind else "--format text") in result.err
    succeed("count", "--src", path, "--format", "text", "--out", out)
    assert set(pq.read_table(out)["word"].to_pylist()) == set(NOT_SENTENCES[kind].split())

    with pytest.raises(MtvocabError, match=r'git lfs pull|format="text"'):
        load_parallel(path, path)
    assert load_parallel(path, path, format="text")["src"] == NOT_SENTENCES[kind].splitlines()


def test_the_ending_of_a_table_is_believed(tmp_path):
    path = write(tmp_path / "a.csv", each('"{0}","{0}"'))
    result = cli("count", "--src", path, "--out", tmp_path / "out")
    assert (result.status, "--dataset FILE" in result.err) == (1, True)
    assert read(path, format="text") == path.read_text().splitlines()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "template",
    [
        *[
            "<b>{}</b>",
            '<g id="1">{}</g> <x id="2"/>',
            '<a href="x">{}</a>',
            "<2de> {}",
            "{{0}}: {}",
        ],
        *["@anna @@ {} #tag ## C#", '"Ja": {}', "[{}]", "2024 {}", "{} ▁▂▃", "{}\t"],
        *["<p>{}</p>", "{} ||| x", "de, en {}", "1 {}"],
    ],
)
def test_sentences_are_read(tmp_path, template):
    assert len(read(write(tmp_path / "a", each(template) + "one\ttab\n"))) == len(LINES) + 1


@pytest.mark.filterwarnings("error")
def test_real_corpora_are_read():
    for folder in (SAMPLE, shared("multi30k"), shared("ntrex")):
        assert all(read(path) for path in folder.iterdir())


def test_text_without_a_language_can_hold_pairs_but_no_further_column(tmp_path):
    rows = ['Er rief "Halt".\tStop.', "Hi.\tHallo.", "Eine\tKatze.\tA cat."]
    assert read(write(tmp_path / "a", "\n".join(rows)), "text") == rows
    saved = 'de\ten\n"Er rief ""Halt""."\tStop.\nHi.\tHallo.\n'
    assert read(write(tmp_path / "a", saved), "text") == rows[:2]
    for content in ("Hi.\tHallo.\tCC-BY\n", "17\tHallo.\n"):
        with pytest.raises(MtvocabError, match=r"columns=\[1, 2\]"):
            read(write(tmp_path / "a", content), "text")


def test_sentences_and_columns_are_looked_at_too(tmp_path):
    pieces = [" ".join(on_sample().tokenize(line)) for line in LINES]
    pq.write_table(pa.table({"de": pieces}), tmp_path / "a.parquet")
    for texts in (pieces, tmp_path / "a.parquet"):
        with pytest.raises(MtvocabError, match="subwords with ▁"):
            list(as_corpora(texts, ["de"], Reading())[0].blocks)
        ((lines,),) = as_corpora(texts, ["de"], Reading("text"))[0].blocks
        assert lines.to_pylist() == pieces


SEGMENTS = each('\t<seg id="1">{}</seg>')
TEST_SETS = {
    "wmt.xml": f"<?xml version='1.0'?>\n<dataset id='x'>\n<doc id='1'>\n{SEGMENTS}</doc></dataset>",
    "iwslt.de.xml": f'<?xml version="1.0"?>\n<mteval>\n<srcset setid="x">\n{SEGMENTS}</srcset>',
    "wmt-src.de.sgm": f'<srcset setid="x" srclang="any">\n<doc docid="1">\n{SEGMENTS}</doc>',
}


@pytest.mark.parametrize("flag", ["--dataset", "--pairs"])
@pytest.mark.parametrize("name", TEST_SETS)
def test_a_test_set_in_markup_is_named_with_the_way_to_its_text(tmp_path, name, flag):
    path = write(tmp_path / name, TEST_SETS[name])
    result = cli("count", flag, path, "--skip-bad-lines", "--out", tmp_path / "out")
    assert result.status == 1
    assert f"{name}: has no columns, but is XML, SGML" in result.err
    assert "sacrebleu -t" in result.err


@pytest.mark.parametrize(
    "arguments", [["--pairs", "pairs.tsv"], ["--pairs", "one.tsv", "--columns", 1]]
)
def test_markup_in_the_columns_of_a_table_is_still_read(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "pairs.tsv", each("<p>{0}</p>\t<p>{0}</p>"))
    write(tmp_path / "one.tsv", each("<p>{0}</p>"))
    assert succeed("count", *arguments, "--out", "out").err == ""
    assert "<p>" + LINES[0].split()[0] in pq.read_table("out")["word"].to_pylist()


def written(how):
    how(sink := io.BytesIO())
    return sink.getvalue()


def zipped(*names):
    def how(sink):
        with zipfile.ZipFile(sink, "w") as archive:
            for name in names:
                archive.writestr(name, "text")

    return written(how)


def tarred(sink):
    with tarfile.open(fileobj=sink, mode="w:gz") as archive:
        archive.add(SAMPLE / "val.de", "val.de")


def arrow(new_writer):
    def how(sink):
        with new_writer(sink, TABLE.schema) as writer:
            writer.write_table(TABLE)

    return written(how)


BINARY = {
    "a.zip": (zipped("train.de"), "a zip archive"),
    "a.tar.gz": (written(tarred), "a tar archive"),
    "a.xlsx": (zipped("[Content_Types].xml", "xl/workbook.xml"), "a spreadsheet"),
    "a.csv": (zipped("docProps/app.xml", "xl/workbook.xml"), "a spreadsheet"),
    "a.arrow": (arrow(pa.ipc.new_stream), "an Arrow file"),
    "a.feather": (arrow(pa.ipc.new_file), "an Arrow file"),
    "a.pq": (written(lambda sink: pq.write_table(TABLE, sink)), "a Parquet file"),
    "a.pkl": (pickle.dumps({"a": LINES}), "a model or a pickle"),
    "a.tmx": (gzip.compress(b"<tmx/>"), "compressed with gzip"),
    "a.zstd": (pa.compress(b"text", "zstd", asbytes=True), "compressed with zstd"),
}


@pytest.mark.parametrize("flag", ["--src", "--dataset"])
@pytest.mark.parametrize("name", BINARY)
def test_binary_files_are_named_and_never_skipped(tmp_path, name, flag):
    path = write(tmp_path / name, BINARY[name][0])
    result = cli("count", flag, path, "--skip-bad-lines", "--out", tmp_path / "out")
    assert (result.status, f"{name}: is not text, but {BINARY[name][1]}" in result.err) == (1, True)


@pytest.mark.parametrize("name", ["sp_bpe.model", "sp_unigram.model"])
def test_a_sentencepiece_model_is_named(name):
    with pytest.raises(MtvocabError, match="a SentencePiece model"):
        read(shared(f"eole/{name}"))


@pytest.mark.parametrize("name", ["a.parquet", "a.tmx", "a.jsonl", "a.csv", "a.tsv.gz"])
def test_an_lfs_pointer_is_named_in_every_format(tmp_path, name):
    path = write(tmp_path / name, NOT_SENTENCES["Git LFS pointer"])
    result = cli("count", "--dataset", path, "--out", tmp_path / "out")
    assert (result.status, "Git LFS pointer" in result.err) == (1, True)


def test_encoding_and_decoding_pieces_is_no_mistake(tmp_path):
    on_sample().save(tmp_path)
    pieces = succeed("encode", tmp_path, "--pieces", stdin=each("{}")).out
    assert succeed("decode", tmp_path, "--pieces", stdin=pieces).err == ""
