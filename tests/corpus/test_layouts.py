"""Published layouts, and tables as people save them."""

import csv
import io
import json
import os
import warnings
from xml.sax.saxutils import escape

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError, MtvocabWarning, load_parallel
from mtvocab.corpus import lines
from support import cli, multi30k, sample, succeed, trained, write

NAMES = {"src": "de", "tgt": "en"}


def tabs(row):
    return lambda pairs: "".join(row.format(*pair, n=n) + "\n" for n, pair in enumerate(pairs, 1))


def spreadsheet(*top, delimiter=",", before=""):
    def text(pairs):
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerows([*top, *pairs])
        return "\ufeff" + before + out.getvalue()

    return text


def tmx(pairs):
    units = "".join(
        f'<tu><note>no text</note><tuv xml:lang="EN-us"><seg><hi>{escape(en)}</hi></seg></tuv>\n'
        f'<tuv xml:lang="de-DE"><seg><bpt i="1">&lt;b&gt;</bpt>{escape(de)}<ph>x</ph></seg>'
        "</tuv></tu>"
        for de, en in pairs
    )
    return f'<?xml version="1.0"?><tmx><header srclang="de-DE"/><body>{units}</body></tmx>'


def records(pairs):
    return [{"id": n, "translation": {"de": de, "en": en}} for n, (de, en) in enumerate(pairs)]


def parquet(pairs):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records(pairs)), sink)
    return sink.getvalue()


LAYOUTS = {
    "pairs.txt": (tabs("{}\t{}"), None),
    "trailing-tab.txt": (tabs("{}\t{}\t"), {"src": 1, "tgt": 2}),
    "manythings.txt": (tabs("{}\t{}\tCC-BY 2.0 (France) #{n}"), {"src": 1, "tgt": 2}),
    "tatoeba.tsv": (tabs("{n}\t{}\t7{n}\t{}"), {"src": 2, "tgt": 4}),
    "paracrawl.txt": (
        tabs("https://example.org/de\thttps://example.org/en\t{1}\t{0}\t0.9"),
        {"src": 4, "tgt": 3},
    ),
    "wikimatrix.tsv": (tabs("1.0{n}\t{}\t{}"), {"src": 2, "tgt": 3}),
    "titled.txt": (lambda pairs: "Captions\n\nen\tde\n" + tabs("{1}\t{0}")(pairs), NAMES),
    "semicolons.csv": (spreadsheet(("de", "en"), delimiter=";"), NAMES),
    "sep.csv": (spreadsheet(("DE", "EN"), delimiter=":", before="sep=:\r\n"), NAMES),
    "titled.csv": (spreadsheet(("Captions", ""), ("", ""), ("de", "en")), NAMES),
    "bare.csv": (spreadsheet(delimiter=";"), {"src": 1, "tgt": 2}),
    "pandas.csv": (spreadsheet((1, 0)), {"src": 1, "tgt": 0}),
    "lines.jsonl": (lambda pairs: "\n".join(map(json.dumps, records(pairs))), NAMES),
    "array.json": (lambda pairs: json.dumps(records(pairs), indent=1), {"src": 2, "tgt": "en"}),
    "lists.json": (json.dumps, {"src": 1, "tgt": 2}),
    "table.parquet": (parquet, {"src": 2, "tgt": 3}),
    "memory.tmx": (tmx, NAMES),
    "utf-16.tmx": (lambda pairs: tmx(pairs).encode("utf-16"), None),
}


def flags(columns):
    return [part for k, v in (columns or {}).items() for part in (f"--{k}-column", v)]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("plain"), {}
    for role, language in NAMES.items():
        write(folder / role, "\n".join(text.setdefault(role, multi30k(language, "val"))))
    inputs = ["--src", folder / "src", "--tgt", folder / "tgt"]
    succeed("train", *inputs, "--vocab-size", 1000, "--out", folder / "out")
    return text, folder / "out"


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_files_of_plain_text(plain, tmp_path, name):
    (text, expected), (layout, columns) = plain, LAYOUTS[name]
    path = write(tmp_path / name, layout(list(zip(*text.values(), strict=True))))
    out = tmp_path / "out"
    result = succeed("train", "--pairs", path, *flags(columns), "--vocab-size", 1000, "--out", out)
    assert result.err == ""
    for file in expected.iterdir():
        assert (out / file.name).read_bytes() == file.read_bytes(), file.name
    assert load_parallel(path, columns=columns).to_dict() == text


@pytest.mark.parametrize(
    ("name", "columns"),
    [("manythings.txt", [1, 2]), ("titled.txt", ["de", "en"]), ("memory.tmx", None)],
)
def test_train_in_python_takes_the_same_layouts(tmp_path, name, columns):
    de, en = sample("de"), sample("en")
    path = write(tmp_path / name, LAYOUTS[name][0](zip(de, en, strict=True)))
    assert trained(path, train={"columns": columns}).merges == trained(de + en).merges


@pytest.mark.parametrize("name", ["titled.txt", "sep.csv", "lines.jsonl", "array.json"])
def test_block_size_changes_nothing(tmp_path, monkeypatch, name):
    text, (layout, columns) = {"src": sample("de"), "tgt": sample("en")}, LAYOUTS[name]
    path = write(tmp_path / name, layout(list(zip(*text.values(), strict=True))))
    monkeypatch.setattr(lines, "BLOCK_BYTES", 999)
    monkeypatch.setattr("mtvocab.corpus.corpora.BLOCK_BYTES", 999)
    monkeypatch.setattr("mtvocab.corpus.json_records.MAX_LINE_BYTES", 999)
    assert load_parallel(path, columns=columns).to_dict() == text


BODY = "Ein Hund.\tA dog.\nZwei Hunde.\tTwo dogs.\n"
GERMAN = ["Ein Hund.", "Zwei Hunde."]


@pytest.mark.parametrize(
    ("content", "options", "source", "warning"),
    [
        ("de\ten\n" + BODY, {}, GERMAN, r":1: \['de', 'en'\] looks like a header"),
        ("Corpus\nSource\tTarget\n" + BODY, {"columns": [1, 2]}, GERMAN, ":2: .* like a header"),
        ("German\tEnglish\n" + BODY, {}, ["German", *GERMAN], ":1: .* may be a title or a header"),
        ("My corpus\t\n" + BODY, {}, ["My corpus", *GERMAN], ":1: .* may be a title"),
        ("German\tEnglish\n" + BODY, {"header": True}, GERMAN, None),
        ("de\ten\n" + BODY, {"header": False}, ["de", *GERMAN], None),
        ("ja\tsi\nnein\tno\n", {}, ["ja", "nein"], None),
        ("German Text\tEnglish Text\n" + BODY, {}, ["German Text", *GERMAN], "may be a title"),
        ("0\t1\n" + BODY, {}, GERMAN, r":1: \['0', '1'\] looks like a header"),
        ("tgt\tsrc\n" + BODY, {}, ["A dog.", "Two dogs."], None),
        (BODY + "src\ttgt\n" + BODY, {}, GERMAN, ":3: is the header, so the rows above"),
        (("src\ttgt\n" + BODY) * 2, {}, [*GERMAN, "src", *GERMAN], ":4: .* the header again"),
        (BODY, {"columns": {"src": "de", "tgt": "en"}}, GERMAN, "its columns in that order"),
        (BODY + "a\tb\tc\n", {"columns": [1, 2]}, [*GERMAN, "a"], ":3: .* other columns than most"),
        ("0.9\tEin Hund.\tA dog.\n", {"columns": [1, 2]}, ["0.9"], "column '1': holds numbers"),
        ("\n" + BODY + " \n", {}, ["", *GERMAN, ""], None),
    ],
)
def test_a_guess_about_rows_is_never_silent(tmp_path, content, options, source, warning):
    path = write(tmp_path / "a.tsv", content)
    for _ in ("read", "cached"):
        with (
            pytest.warns(MtvocabWarning, match=warning)
            if warning
            else warnings.catch_warnings(action="error", category=MtvocabWarning)
        ):
            assert load_parallel(path, **options).to_dict()["src"] == source


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.tsv", "a b\tc d\tnote\n", None, r"a.tsv:1: .* 2 tabs.*3 is 'note'.*--src-column 1"),
        ("a.tsv", BODY, [1, 3], "no column 3. Columns count from 1, and there are 2"),
        ("a.tsv", BODY, [0, 1], "no column 0"),
        ("a.tsv", BODY + "alone\n", [1, 2], "a.tsv:3: 'alone' has 0 tabs"),
        ("a.csv", "de,de,en\na,b,c\n", ["de", "en"], "the column 'de' once"),
        ("a.csv", "a b,c d\ne f,g h\ni, j,k\n", [1, 2], "a.csv:3: .* has 3 fields.* double its"),
        ("a.csv", "de;en;\na;b;\nc;d;e;\n", ["de", "en"], "a.csv:3: .* has 4 fields"),
        ("a.csv", 'de,en\na,b\n"c,d\ne,f\n', ["de", "en"], "a.csv:3: not valid CSV"),
        ("a.csv", "de,en\na,b\rc,d\n", ["de", "en"], "a.csv:2: .*a CR outside quotes"),
        ("a.csv", "de,en\na,b\nc\n", ["de", "en"], "a.csv:3: .* has 1 field, .* Complete the row"),
        ("a.tsv", "de;en\na;b\n", ["de", 2], "no column 'de'.* --format csv"),
        ("a.jsonl", '{"de": "a",}\n', ["de"], r"a.jsonl:1: .* not a JSON object \(\w+"),
        ("a.csv", "de,en\n", ["de", "en"], "a.csv: empty"),
    ],
)
def test_rows_that_do_not_fit(tmp_path, name, content, columns, message):
    with pytest.raises(MtvocabError, match=message):
        load_parallel(write(tmp_path / name, content), columns=columns)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_numbers_count_from_1_under_the_names_that_pandas_gives(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    frame = pd.DataFrame([["Ein Hund.", "A dog.", "Un chien."]]).rename(columns=str)
    if ending == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{ending}")(path, index=False)
    expected = {"src": ["Ein Hund."], "tgt": ["A dog."]}
    with pytest.warns(MtvocabWarning, match="count from 1, whatever .* 1 is '0', 2 is '1'"):
        assert load_parallel(path, columns=[1, 2]).to_dict() == expected
    with warnings.catch_warnings(action="error", category=MtvocabWarning):
        assert load_parallel(path, columns=[0, 1]).to_dict() == expected  # 0 can only be a name


def test_columns_that_share_a_name_are_never_mixed_up(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table([["a"], ["b"], ["c"], ["d"]], ["x", "x", "de", "en"]), path)
    assert load_parallel(path, columns=["de", "en"])[0] == {"de": "c", "en": "d"}
    for columns in (["x", "en"], [2, 3]):
        with pytest.raises(MtvocabError, match="2 columns are named 'x'"):
            load_parallel(path, columns=columns)


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.csv", '"a; b; c","d; e"\n', [("a; b; c", "d; e")]),
        ("a.csv", '"a, b, c";"d, e"\n', [("a, b, c", "d, e")]),
        ("a.csv", '"",""\na.,b.\n,\n\n', [("", ""), ("a.", "b."), ("", "")]),
        ("a.csv", ',\nsrc,tgt\n"",""\na.,b.\n', [("", ""), ("a.", "b.")]),
        ("a.tsv", "src\ttgt\n\t\n\na.\tb.\n", [("", ""), ("a.", "b.")]),
    ],
)
def test_quoted_delimiters_and_empty_fields(tmp_path, name, content, rows):
    table = load_parallel(write(tmp_path / name, content))
    assert list(zip(table["src"], table["tgt"], strict=True)) == rows


def test_a_long_field_is_read_and_the_limit_of_the_csv_module_stays(tmp_path):
    limit = csv.field_size_limit()
    long = "a" * (limit + 1)
    assert load_parallel(write(tmp_path / "a.csv", f"{long};b.\n"))[0]["src"] == long
    with pytest.raises(MtvocabError, match="not valid CSV"):
        load_parallel(write(tmp_path / "b.csv", 'a.,b.\n"c.,d.\n'))
    assert csv.field_size_limit() == limit


def words_in(path):
    return sorted(pq.read_table(path)["word"].to_pylist())


def test_a_spreadsheets_tab_separated_file_is_read_as_csv(tmp_path):
    path = write(tmp_path / "a.txt", '"""a"" b"\tc\n')
    succeed("count", "--pairs", path, "--format", "csv", "--out", tmp_path / "out")
    assert words_in(tmp_path / "out") == ['"a"', "b", "c"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["a", "--columns", 3],
        ["--src", "a", "--src-column", 3],
        ["--lang", "de=a", "--columns", "de=3"],
    ],
)
def test_one_column_of_a_file_that_is_given_as_text(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a", "1\tdeu\tEin Hund.\n")
    assert succeed("count", *arguments, "--out", "out").err == ""
    assert words_in(tmp_path / "out") == ["Ein", "Hund."]


def test_a_pipe_needs_its_format_named(tmp_path, pipe):
    arguments = ["--columns", "de", "--out", tmp_path / "out"]
    refused = cli("count", "--dataset", pipe(b'{"de": "Hund"}\n'), *arguments)
    assert (refused.status, "--format" in refused.err) == (2, True)
    succeed("count", "--dataset", pipe(b'{"de": "Hund"}\n'), "--format", "jsonl", *arguments)
    assert words_in(tmp_path / "out") == ["Hund"]


@pytest.fixture
def pipe():
    """What the shell's `<(...)` gives."""
    ends = []

    def holding(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        ends.append(reading)
        return f"/dev/fd/{reading}"

    yield holding
    for end in ends:
        os.close(end)
