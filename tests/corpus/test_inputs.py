"""Every kind of input gives the tokenizer that a list of its sentences gives."""

import csv
import json

import pandas as pd
import pytest
from datasets import Dataset, DatasetDict, Features, TranslationVariableLanguages

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning
from support import SAMPLE, cli, sample, succeed, trained, write

DE, EN = [*sample("de"), "None", '"1,5"'], [*sample("en"), "NA", "007"]
FLAT = Dataset.from_dict({"id": range(len(DE)), "de": DE, "en": EN})
NESTED = Dataset.from_list(
    [{"translation": {"de": d, "en": e}} for d, e in zip(DE, EN, strict=True)]
)
COLUMNS = ("--src-column", "de", "--tgt-column", "en")


@pytest.fixture(scope="module")
def expected():
    return trained(DE + EN, 5000, min_frequency=1).merges


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write(folder / "1.de", "\n".join(DE[:100]))
    write(folder / "2.de", "\n".join(DE[100:]))
    write(folder / "all.en", "\n".join(EN))
    pairs = [f"{de}\t{en}\n" for de, en in zip(DE, EN, strict=True)]
    write(folder / "pairs.txt", "".join(pairs) + "\n")
    write(folder / "header.tsv", "de\ten\n" + "".join(pairs))
    with (folder / "excel.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("de", "en"), *zip(DE, EN, strict=True)])
    write(folder / "nested.jsonl", "".join(json.dumps(row) + "\n" for row in NESTED))
    NESTED.to_parquet(folder / "nested.parquet")
    FLAT.to_parquet(folder / "repository" / "train.parquet")
    DatasetDict(train=FLAT).save_to_disk(folder / "on-disk")
    return folder


@pytest.mark.parametrize(
    ("make", "columns"),
    [
        (lambda _: iter(DE + EN), None),
        (lambda _: {"de": DE, "en": FLAT["en"]}, None),
        (lambda folder: [folder / "1.de", folder / "2.de", folder / "all.en"], None),
        (lambda folder: folder / "excel.csv", ["de", "en"]),
        (lambda _: FLAT.shuffle(0), ["de", "en"]),
        (lambda _: NESTED, None),
        (lambda _: NESTED.to_iterable_dataset().map(dict), None),
        (lambda _: FLAT.to_iterable_dataset(), ["de", "en"]),
    ],
)
def test_python_inputs(files, expected, make, columns):
    assert (
        trained(make(files), 5000, min_frequency=1, train={"columns": columns}).merges == expected
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["--src", "1.de", "2.de", "--tgt", "all.en"],
        ["--src", "*.de", "--tgt", "-"],
        ["--pairs", "pairs.txt"],
        *(
            ["--dataset", name, *COLUMNS]
            for name in [
                *["header.tsv", "excel.csv", "nested.jsonl", "nested.parquet"],
                *["repository", "on-disk"],
            ]
        ),
    ],
    ids=lambda arguments: arguments[1],
)
def test_command_line_inputs(files, expected, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(files)
    settings = ["--vocab-size", 5000, "--min-frequency", 1]
    succeed("train", *arguments, *settings, "--out", tmp_path, stdin="\n".join(EN))
    assert JointBPETokenizer.load(tmp_path).merges == expected


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one string", "got one string"),
        (["a"] * 2000 + [None], "row 2001.*None"),
        ([b"bytes"], "row 1.*b'bytes'"),
        (["fine", "bad \ud800"], "row 2.*surrogate"),
        ([str(SAMPLE / "train.de")], "names files"),
        (FLAT, "columns="),
        (Dataset.from_dict({"de": ["a", None]}), "'de', row 2.*None"),
        (Dataset.from_dict({"de": [1]}), "'de', row 1"),
        (DatasetDict(train=NESTED, test=NESTED), "mix the splits"),
        (pd.DataFrame({"de": DE}), "DataFrame"),
        ([], "no text"),
        (["", " \u3000"], "no text"),
    ],
)
def test_python_mistakes(texts, message):
    with pytest.raises(MtvocabError, match=message):
        trained(texts)


@pytest.mark.parametrize(
    ("flag", "name", "content", "message"),
    [
        ("--pairs", "a", "x\ty\nx\ty\tz\n", r"a:2: 'x\ty\tz' has 2 tabs"),
        ("--pairs", "a", "x y\n", "a:1: 'x y' has 0 tabs"),
        ("--dataset", "a.csv", "de;eng\nx;y\n", "a.csv:1: the header ['de', 'eng']"),
        ("--dataset", "a.csv", "de,en\nx, y,z\n", "a.csv:2: ['x', ' y', 'z'] has 3 fields"),
        ("--dataset", "a.csv", 'de,en\n"x,y\n', "not valid CSV"),
        ("--dataset", "a.jsonl", '{"de":"x","en":"y"}\n[1]\n', "a.jsonl:2: '[1]' is not"),
        ("--dataset", "a.jsonl", '{"de":"x","eng":"y"}\n', "Did you mean 'eng'?"),
        ("--dataset", "a.jsonl", '\n{"de":"x","en":null}\n', "row 2"),
        ("--dataset", "a.parquet", "text", "not a readable Parquet file"),
    ],
)
def test_bad_files(tmp_path, flag, name, content, message):
    result = cli(
        "train", flag, write(tmp_path / name, content), *COLUMNS, "--out", tmp_path / "out"
    )
    assert result.status == 1
    assert message in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flag", ["--pairs", "--dataset"])
@pytest.mark.parametrize(
    ("row", "warns"),
    [('x\t"say ""y"" now"', True), ('"x"\t"y"', False), ('x\t"y," he said', False)],
)
def test_a_spreadsheets_quotes_between_tabs_get_a_warning(tmp_path, flag, row, warns):
    path = write(tmp_path / "a.tsv", f"de\ten\n{row}\n")
    result = succeed("train", flag, path, *COLUMNS, "--out", tmp_path / "out")
    assert (f"a.tsv:2: {row!r} looks quoted" in result.err) == warns


def test_a_hub_name_goes_to_datasets(tmp_path):
    result = cli("train", "--dataset", "Helsinki-NLP/opus_books", "--out", tmp_path)
    assert result.status == 1
    assert "Helsinki-NLP/opus_books: cannot be read as a dataset" in result.err
    assert "Offline" in result.err


def test_a_transformed_dataset_gives_the_text_that_map_sees():
    def shout(batch):
        return {
            "text": [text.upper() for text in batch["de"]],
            "other": [object()] * len(batch["de"]),
        }

    tok = trained(FLAT.with_transform(shout), train={"columns": ["text"]})
    assert tok.merges == trained([text.upper() for text in DE]).merges


@pytest.mark.parametrize("columns", [None, ["de", "en"], ["translation"]])
def test_a_column_of_variable_languages_is_named(columns):
    features = Features(translation=TranslationVariableLanguages(["de", "en"]))
    dataset = Dataset.from_dict({"translation": [{"de": "a", "en": ["b", "c"]}]}, features)
    with pytest.raises(MtvocabError, match=r"TranslationVariableLanguages .* dataset\.map"):
        trained(dataset, train={"columns": columns})


def test_a_language_finds_its_column_in_a_table(files, expected):
    texts = {"de": files / "nested.jsonl", "en": files / "excel.csv"}
    assert trained(texts, 5000, min_frequency=1).merges == expected


def test_columns_of_a_plain_file_are_not_ignored_in_silence(files):
    with pytest.warns(MtvocabWarning, match="all.en: has no columns"):
        assert trained(files / "all.en", train={"columns": ["en"]}).merges == trained(EN).merges
