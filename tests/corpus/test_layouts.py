"""Published layouts, and tables as people save them."""

import csv
import io
import json
import os
from xml.sax.saxutils import escape

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError, load_parallel
from mtvocab.corpus import lines
from support import cli, multi30k, ntrex, sample, succeed, trained, write

NAMES = {"src": "de", "tgt": "en"}


def tabs(row):
    return lambda pairs: "".join(row.format(*pair, n=n) + "\n" for n, pair in enumerate(pairs, 1))


def spreadsheet(*top, before="", **dialect):
    def text(pairs):
        out = io.StringIO()
        csv.writer(out, **dialect).writerows([*top, *pairs])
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
    "quoted.tsv": (spreadsheet(("deu", "eng"), delimiter="\t"), None),
    "all-quoted.txt": (spreadsheet(delimiter="\t", quoting=csv.QUOTE_ALL), None),
    "mac.csv": (spreadsheet(("German", "English"), lineterminator="\r"), NAMES),
    "mac.txt": (lambda pairs: tabs("{}\t{}")(pairs).replace("\n", "\r"), None),
    "joined.csv": (
        lambda pairs: "".join(map(spreadsheet(("de-DE", "en-US")), [pairs[:50], pairs[50:]])),
        NAMES,
    ),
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


@pytest.mark.parametrize(
    "name", ["titled.txt", "sep.csv", "joined.csv", "mac.txt", "lines.jsonl", "array.json"]
)
def test_block_size_changes_nothing(tmp_path, monkeypatch, name):
    text, (layout, columns) = {"src": sample("de"), "tgt": sample("en")}, LAYOUTS[name]
    path = write(tmp_path / name, layout(list(zip(*text.values(), strict=True))))
    monkeypatch.setattr(lines, "BLOCK_BYTES", 999)
    monkeypatch.setattr("mtvocab.corpus.corpora.BLOCK_BYTES", 999)
    monkeypatch.setattr("mtvocab.corpus.json_records.MAX_LINE_BYTES", 999)
    assert load_parallel(path, columns=columns).to_dict() == text


BODY = "Ein Hund.\tA dog.\nZwei Hunde.\tTwo dogs.\n"
GERMAN = ["Ein Hund.", "Zwei Hunde."]


ENGLISH = ["A dog.", "Two dogs."]
ROWS = list(zip(GERMAN, ENGLISH, strict=True))


def rows_of(path, **options):
    return list(zip(*load_parallel(path, **options).to_dict().values(), strict=True))


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("ending", ["tsv", "csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "names",
    ["eng deu", "English German", "en-US de-DE", "EN ger", "eng_Latn deu_Latn", "english de_AT"],
)
def test_a_language_finds_its_column_however_that_is_spelled(tmp_path, names, ending):
    path = tmp_path / f"a.{ending}"
    frame = pd.DataFrame(dict(zip(names.split(), (ENGLISH, GERMAN), strict=True)))
    if ending == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif ending == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False, sep="\t" if ending == "tsv" else ",")
    assert load_parallel(path, columns=["de", "en"]).to_dict() == {"de": GERMAN, "en": ENGLISH}
    with pytest.raises(MtvocabError, match="no column 'fr'"):
        load_parallel(path, columns=["de", "fr"])


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("columns", [None, [1, 2]])
@pytest.mark.parametrize(
    "header",
    [
        *["de\ten", "en\tyor", "deu\teng", "de-DE\ten-US", "pcm_Latn\teng_Latn", "DE\tEN"],
        *["German\tEnglish", "German Text\tEnglish Text", "German (Austria)\tEnglish (US)"],
        *["text_de\ttext_en", "Source\tTarget", "src\ttgt", "sentence1\tsentence2", "0\t1"],
    ],
)
def test_a_header_is_left_out_wherever_it_repeats(tmp_path, header, columns):
    path = write(tmp_path / "a.tsv", f"\ufeff{header}\n{BODY}" * 3)
    assert rows_of(path, columns=columns) == ROWS * 3


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize(
    ("content", "options", "source"),
    [
        ("Corpus\nSource\tTarget\n" + BODY, {"columns": [1, 2]}, GERMAN),
        ("Ein Satz.\t\n" + BODY, {}, ["Ein Satz.", *GERMAN]),
        ("My corpus\t\n" + BODY, {"header": False}, ["My corpus", *GERMAN]),
        ("Deutsch\tEnglisch\n" + BODY, {"header": True}, GERMAN),
        ("de\ten\n" + BODY, {"header": False}, ["de", *GERMAN]),
        ("Hund\tdog\nKatze\tcat\n", {}, ["Hund", "Katze"]),
        ("de\ten\nHund\tdog\nKatze\tcat\n", {}, ["Hund", "Katze"]),
        ("Hund\tperro\nja\tsi\n", {}, ["Hund", "ja"]),
        ("Ja.\tYes.\n" + BODY, {}, ["Ja.", *GERMAN]),
        ("Guten Tag\tGood day\n" + BODY, {}, ["Guten Tag", *GERMAN]),
        ("tgt\tsrc\n" + BODY, {}, ENGLISH),
        ("Target\tSource\n" + BODY, {}, ENGLISH),
        ("Made by\tme\nsrc\ttgt\n" + BODY, {"header": True}, GERMAN),
        ("Made by\tme\nde\ten\n" + BODY, {"header": True}, GERMAN),
        (BODY.replace("\n", "\tnote\n") + "Ja.\tYes.\n", {"columns": [1, 2]}, [*GERMAN, "Ja."]),
        ("1.\tEins.\n17\tSiebzehn.\n", {"format": "text"}, ["1.", "17"]),
        ("\n" + BODY + " \n", {}, ["", *GERMAN, ""]),
    ],
)
def test_rows_that_have_one_reading(tmp_path, content, options, source):
    assert load_parallel(write(tmp_path / "a.tsv", content), **options).to_dict()["src"] == source


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("Deutsch\tEnglisch\n" + BODY, None, ":1: .* can be a header.*header=True.*header=False"),
        ("My corpus\t\n\t\n" + BODY, None, ":1: .* can be a title.*header=False"),
        ("ja\tyes\n" + BODY, [1, 2], ":1: .* can be a header"),
        ("ja\tsi\nnein\tno\n", None, ":1: .* can be a header"),
        (BODY + "src\ttgt\n" + BODY, None, ":1: .* above the header .* of line 3.*header=True"),
        (BODY + "de\ten\n" + BODY, None, ":1: .* above the header"),
        (BODY + "deu\teng\n" + BODY, ["de", "en"], ":1: .* above the header"),
        ("de\ten\n" + BODY + "en\tde\n" + BODY, None, ":4: .* in another order"),
        (BODY, ["de", "en"], """no column 'de'.* columns={"de": 1, "en": 2}"""),
        ("en-US\ten-GB\tde\n", ["de", "en"], r"'en' once, but has \['en-US', 'en-GB'\]"),
        (BODY + "Eine\tKatze.\tA cat.\n", [1, 2], ":3: .* has 2 tabs, not 1"),
        ("Eine\tKatze.\tA cat.\nJa.\tYes.\n", [1, 2], ":1: .* has 2 tabs, not 1"),
        ("0.9\tEin Hund.\tA dog.\n", [1, 2], "column '1': holds numbers"),
    ],
)
def test_rows_that_have_two_readings_or_none(tmp_path, content, columns, message):
    with pytest.raises(MtvocabError, match=message):
        load_parallel(write(tmp_path / "a.tsv", content), columns=columns)


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('"Er sagte ""Hallo""."\tYes\n', [('Er sagte "Hallo".', "Yes")]),
        ('"Ein Hund."\t"A dog."\n', ROWS[:1]),
        ('de\ten\n"Ein Hund."\t"A dog."\n"Zwei Hunde."\t"Two dogs."\n', ROWS),
        (BODY + '"a\nb."\tc.\n\n', [*ROWS, ("a\nb.", "c."), ("", "")]),
        (BODY + '"a\tb."\tc.\n', [*ROWS, ("a\tb.", "c.")]),
        (
            '"Halt."\t"Stop."\n"Ja", rief er.\tYes.\n',
            [('"Halt."', '"Stop."'), ('"Ja", rief er.', "Yes.")],
        ),
        (BODY + '"Wir gehen.\tWe go."\n', [*ROWS, ('"Wir gehen.', 'We go."')]),
        ('"Wir gehen.\t"We go.\n' + BODY, [('"Wir gehen.', '"We go.'), *ROWS]),
        ('Ein 5" Rad.\tA wheel.\n', [('Ein 5" Rad.', "A wheel.")]),
    ],
)
def test_quotes_between_tabs_that_have_one_reading(tmp_path, content, rows):
    assert rows_of(write(tmp_path / "a.tsv", content)) == rows


@pytest.mark.parametrize(
    ("tail", "quoted"),
    [('"Halt."\t"Stop."\n', ("Halt.", "Stop.")), ('"a.\tb.\nc."\td.\n', ("a.\tb.\nc.", "d."))],
)
def test_quotes_between_tabs_that_have_two_readings(tmp_path, tail, quoted):
    path = write(tmp_path / "a.tsv", BODY + tail)
    with pytest.raises(MtvocabError, match=r'a.tsv:3: the quotes .*format="tsv".*format="csv"'):
        load_parallel(path)
    refused = cli("count", "--pairs", path, "--out", tmp_path / "out").err
    assert "--format tsv" in refused and "--format csv" in refused and "format=" not in refused
    assert rows_of(path, format="csv") == [*ROWS, quoted]
    assert rows_of(path, format="tsv") == [
        *ROWS,
        *(tuple(r.split("\t")) for r in tail.splitlines()),
    ]


@pytest.mark.parametrize("language", ["de", "fr", "ru", "zh", "ja", "ar"])
def test_news_reads_the_same_raw_and_as_pandas_quotes_it(tmp_path, language):
    text = {"en": ntrex("en"), language: ntrex(language)}
    raw = write(tmp_path / "raw.tsv", tabs("{}\t{}")(zip(*text.values(), strict=True)))
    assert load_parallel(raw, columns={"en": 1, language: 2}).to_dict() == text
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC):
        pd.DataFrame(text).to_csv(tmp_path / "saved.tsv", sep="\t", quoting=quoting)
        assert load_parallel(tmp_path / "saved.tsv", columns=list(text)).to_dict() == text


def test_the_first_quote_can_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 99)
    monkeypatch.setattr("mtvocab.corpus.corpora.BLOCK_BYTES", 99)
    content = BODY * 50 + '"Er rief ""Halt""."\tStop.\n' + BODY * 50
    expected = [*ROWS * 50, ('Er rief "Halt".', "Stop."), *ROWS * 50]
    assert rows_of(write(tmp_path / "a.tsv", content)) == expected
    with pytest.raises(MtvocabError, match=r'a.tsv:202: not valid CSV.*format="tsv"'):
        rows_of(write(tmp_path / "a.tsv", content + '"Ja", rief er.\tYes.\n'))


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.tsv", "a b\tc d\tnote\n", None, r"a.tsv:1: .* 2 tabs.*3 is 'note'.*columns=.1, 2"),
        ("a.tsv", BODY, [1, 3], "no column 3. Columns count from 1, and there are 2"),
        ("a.tsv", BODY, [0, 1], "no column 0"),
        ("a.tsv", BODY + "alone\n", [1, 2], "a.tsv:3: 'alone' has 0 tabs"),
        ("a.csv", "de,de,en\na,b,c\n", ["de", "en"], "the column 'de' once"),
        ("a.csv", "a b,c d\ne f,g h\ni, j,k\n", [1, 2], "a.csv:3: .* has 3 fields.* double its"),
        ("a.csv", "de;en;\na;b;\nc;d;e;\n", ["de", "en"], "a.csv:3: .* has 4 fields"),
        ("a.csv", 'de,en\na,b\n"c,d\ne,f\n', ["de", "en"], "a.csv:3: not valid CSV"),
        ("a.csv", "de,en\na,b\rc,d\n", ["de", "en"], "a.csv:2: .*a CR outside quotes"),
        ("a.csv", "de,en\na,b\nc\n", ["de", "en"], "a.csv:3: .* has 1 field, .* Complete the row"),
        ("a.tsv", "de;en\na;b\n", ["de", 2], 'no column .de.* format="csv"'),
        ("a.jsonl", '{"de": "a",}\n', ["de"], r"a.jsonl:1: .* not a JSON object \(\w+"),
        ("a.csv", "de,en\n", ["de", "en"], "a.csv: empty"),
    ],
)
def test_rows_that_do_not_fit(tmp_path, name, content, columns, message):
    with pytest.raises(MtvocabError, match=message):
        load_parallel(write(tmp_path / name, content), columns=columns)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_numbers_under_the_names_that_pandas_gives_have_two_readings(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    frame = pd.DataFrame([["Ein Hund.", "A dog.", "Un chien."]]).rename(columns=str)
    if ending == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{ending}")(path, index=False)
    expected = {"src": ["Ein Hund."], "tgt": ["A dog."]}
    with pytest.raises(MtvocabError, match=r"named \['0', '1'\], pass header=True.* numbers 2, 3"):
        load_parallel(path, columns=[1, 2])
    assert (
        cli(
            "count",
            "--pairs",
            path,
            "--columns",
            1,
            2,
            "--skip-bad-lines",
            "--out",
            tmp_path / "out",
        ).status
        == 2
    )
    assert load_parallel(path, columns=[1, 2], header=True).to_dict() == expected
    assert rows_of(path, columns=[2, 3]) == [("A dog.", "Un chien.")]  # 3 can only be a position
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
        ("a.csv", 'src, tgt\n"a, b", "c, d"\n', [("a, b", "c, d")]),
        ("a.csv", "src,tgt\n a., b.\n", [(" a.", " b.")]),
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
