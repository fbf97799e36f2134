import gzip
import io
import json
import pickle
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab.corpus.corpora import text_file
from mtvocab.corpus.inputs import as_corpora
from support import SAMPLE, cli, on_sample, sample, shared, succeed, write

LINES = sample("de")[:20]
TABLE = pa.table({"de": LINES})


def read(path, language="src"):
    return [line for (lines,) in text_file(path, language).blocks for line in lines.to_pylist()]


def each(template):
    return "".join(template.format(line) + "\n" for line in LINES)


def cut(mark):
    return each("{}").replace("en ", f"e{mark}n ").replace("er ", f"e{mark}r ")


NOT_SENTENCES = {
    "is TMX": '<?xml version="1.0"?>\n<tmx version="1.4">\n' + each("<seg>{}</seg>"),
    "is XLIFF": '<?xml version="1.0"?><xliff version="1.2">\n' + each("<source>{}</source>"),
    "is XML, SGML or HTML": "<!DOCTYPE html>\n" + each("{}<br>"),
    "is SGML": each('<seg id="1">{}</seg>'),
    "is markup": each("<p>{}</p>"),
    "is JSON. If": each('{{"de": "{}"}}'),
    "is JSON": json.dumps({"model": {"vocab": dict.fromkeys(LINES, 1)}}, indent=2),
    "BPE codes": "#version: 0.2\ne n\n",
    "subtitles": each("1\n00:00:01,000 --> 00:00:02,000\n{}\n"),
    "gettext": each('msgid "{0}"\nmsgstr "{0}"'),
    "subwords with @@": cut("@@ "),
    "subwords with ▁": each("▁{}").replace(" ", " ▁"),
    "subwords with ￭": cut("￭ "),
    "subwords with </w>": each("{}").replace(" ", "</w> "),
    "subwords with ##": cut(" ##"),
    "columns with |||": each("{0} ||| {0}"),
    "numbers or links": "17 4 250\n8 99\n",
    "has 3 columns (1 is 'Hi.', 2 is 'Hallo.', 3 is 'CC-BY')": "Hi.\tHallo.\tCC-BY\n",
    "has 2 columns": each("{0}\t{0}"),
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
}


@pytest.mark.parametrize("kind", NOT_SENTENCES)
def test_what_is_not_sentences_is_named_once_and_still_read(tmp_path, kind):
    with pytest.warns(MtvocabWarning) as caught:
        assert read(write(tmp_path / "a", NOT_SENTENCES[kind])) == NOT_SENTENCES[kind].splitlines()
    assert [kind in str(warning.message) for warning in caught] == [True]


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
    ],
)
def test_sentences_get_no_warning(tmp_path, template):
    assert len(read(write(tmp_path / "a", each(template) + "one\ttab\n"))) == len(LINES) + 1


@pytest.mark.filterwarnings("error")
def test_real_corpora_get_no_warning():
    for folder in (SAMPLE, shared("multi30k"), shared("ntrex")):
        assert all(read(path) for path in folder.iterdir())


@pytest.mark.filterwarnings("error")
def test_in_python_a_path_can_hold_pairs_but_no_further_column(tmp_path):
    assert read(write(tmp_path / "a", "Hi.\tHallo.\n"), "text")
    for content in ("Hi.\tHallo.\tCC-BY\n", "17\tHallo.\n"):
        with pytest.warns(MtvocabWarning, match=r"columns=\[1, 2\]"):
            read(write(tmp_path / "a", content), "text")


def test_sentences_and_columns_are_looked_at_too(tmp_path):
    pieces = [" ".join(on_sample().tokenize(line)) for line in LINES]
    pq.write_table(pa.table({"de": pieces}), tmp_path / "a.parquet")
    for texts in (iter(pieces), tmp_path / "a.parquet"):
        with pytest.warns(MtvocabWarning, match="subwords with ▁"):
            list(as_corpora(texts, ["de"])[0].blocks)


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
    assert "is markup" in succeed("count", *arguments, "--out", "out").err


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
