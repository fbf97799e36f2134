import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mtvocab import MtvocabError
from mtvocab.corpus import json_records, lines
from mtvocab.corpus.corpora import NO_OPTIONS
from mtvocab.corpus.inputs import table_file
from support import awkward_text, write

FLAT = '{"de": "a", "en": "b"}'
NESTED = '{"translation": {"de": "a", "en": "b"}}'
DEEP = "[" * 100_000 + "]" * 100_000


def read(path: Path, columns=("de", "en")):
    blocks = table_file(path, {column: column for column in columns}, NO_OPTIONS).blocks
    return [row for b in blocks for row in zip(*(each.to_pylist() for each in b), strict=True)]


def outcome(path):
    try:
        return read(path)
    except MtvocabError as error:
        return str(error)


ODD_LINES = [
    *[
        "",
        " \u3000",
        FLAT,
        NESTED,
        FLAT + FLAT,
        f" {FLAT}\r",
        FLAT + ",",
        "[1]",
        "{}",
        '{"de":',
        "}",
    ],
    '{"de": "a", "de": "c", "en": "b"}',
    '{"de": null, "en": "b"}',
    '{"de": 1, "en": "b"}',
    '{"de": "2020-01-01", "en": "\\u0000", "x": NaN}',
    '{"de": "\\udc00", "en": "b"}',
    '{"de": "\\ud800", "en": "b"}',
    '{"de": "a\tb", "en": "b"}',
    '{"de": "c", "translation": {"de": "a", "en": "b"}}',
    '{"translation": null}',
    '{"de": "a", "en": "b", "x": ' + "[" * 5000 + "]" * 5000 + "}",
]
good_lines = st.builds(
    lambda de, en, ascii_: json.dumps({"en": en, "de": de}, ensure_ascii=ascii_),
    awkward_text,
    awkward_text,
    st.booleans(),
)


def each_odd_line(test):
    for line in ODD_LINES:
        test = example(FLAT, [line])(example(NESTED, [line])(test))
    return test


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@given(
    st.sampled_from([FLAT, NESTED]), st.lists(good_lines | st.sampled_from(ODD_LINES), max_size=4)
)
@each_odd_line
def test_arrow_gives_the_rows_and_errors_that_python_gives(tmp_path_factory, first, rest):
    text = "\n".join([first, first, first, *rest, ""])  # Python always reads the first two
    path = write(tmp_path_factory.mktemp("json") / "a.jsonl", text)
    fast = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_parsed_by_arrow", lambda *_: None)
        assert fast == outcome(path)


@pytest.mark.parametrize(
    "line", [FLAT, NESTED, json.dumps({"de": "a", "en": "b", "x": "y" * 9999})]
)
def test_python_parses_only_the_first_lines(tmp_path, monkeypatch, line):
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(text) or loads(text))
    assert read(write(tmp_path / "a.jsonl", f"{line}\r\n\r\n" * 1000)) == [("a", "b")] * 1000
    assert len(parsed) == 1


def test_a_number_keeps_meaning_the_column_that_it_first_found(tmp_path):
    path = write(tmp_path / "a.jsonl", FLAT + '\n{"en": "d", "de": "c"}\n')
    assert read(path, ["1"]) == [("a",), ("c",)]


def test_an_array_on_one_line_has_no_limit(tmp_path):
    record = json.dumps({"de": "ä" * 10_000, "en": "b"}, ensure_ascii=False)
    path = write(tmp_path / "a.json", f"[{','.join([record] * 1000)}]")
    assert path.stat().st_size > 2 * lines.MAX_LINE_BYTES
    assert read(path) == [("ä" * 10_000, "b")] * 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"[{FLAT},\n{FLAT}", "a.json:2: not valid JSON .*','"),
        (f"[{FLAT},\n\n]", "a.json:3: not valid JSON"),
        (f"[{FLAT}]\n[{FLAT}]", "a.json:2: .*More text after"),
        (f"[{FLAT},\nnull]", "a.json:2: None is not a JSON object"),
        (f'[\n{FLAT},\n{{"de": "a"}}]', "a.json:3: there is no column 'en'"),
        (b'[\n{"de": "\xe4", "en": "b"}]', "a.json:2, column 'de', row 1: .* UTF-8"),
        (DEEP, "nested too deeply"),
        (f'{{"x": {DEEP}}}', "a.json:1: .* is not a JSON object"),
    ],
    ids=range(8),
)
def test_bad_json(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=message):
        read(write(tmp_path / "a.json", content))
