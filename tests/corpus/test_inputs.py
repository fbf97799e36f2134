"""Every kind of input gives the tokenizer that a list of its sentences gives."""

import csv
import json

import pandas as pd
import pytest
from datasets import Dataset, DatasetDict, Features, TranslationVariableLanguages

from mtvocab import JointBPETokenizer, MtvocabError, analyze_corpus, compare, sweep
from support import SAMPLE, cli, on_sample, sample, succeed, trained, write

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
        ("--pairs", "a", "de\ten\nx\ty\tz\n", "a:2: ['x', 'y', 'z'] has 3 fields"),
        ("--pairs", "a", "x y\n", "a:1: the header ['x y'] has no column 'de'"),
        ("--dataset", "a.csv", "de;enn\nx;y\n", "a.csv:1: the header ['de', 'enn']"),
        ("--dataset", "a.csv", "de,en\nx, y,z\n", "a.csv:2: ['x', ' y', 'z'] has 3 fields"),
        ("--dataset", "a.csv", 'de,en\n"x,y\n', "not valid CSV"),
        ("--dataset", "a.jsonl", '{"de":"x","en":"y"}\n[1]\n', "a.jsonl:2: '[1]' is not"),
        ("--dataset", "a.jsonl", '{"de":"x","enn":"y"}\n', "Did you mean 'enn'?"),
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


def test_a_plain_file_has_no_columns_to_choose(files, tmp_path):
    with pytest.raises(MtvocabError, match=r"all.en: has no columns, and so not \['en'\]"):
        trained(files / "all.en", train={"columns": ["en"]})
    result = cli("count", files / "all.en", "--columns", 2, "--out", tmp_path / "out")
    assert (result.status, "has no columns, and so not ['2']" in result.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_plain_held_out_text_goes_with_the_columns_of_a_table(files):
    val = {"de": files / "1.de", "en": files / "all.en"}
    result = sweep(files / "header.tsv", [300], columns={"de": 1, "en": 2}, val=val, verbose=False)
    assert list(result.rows[0].tokens_per_word) == ["de", "en"]


def test_a_language_finds_its_column_under_a_header_with_tabs(files, expected):
    texts = dict.fromkeys(["de", "en"], files / "header.tsv")
    assert trained(texts, 5000, min_frequency=1).merges == expected


@pytest.mark.parametrize("empty", [[], ["", " "]])
def test_a_language_without_text_is_refused(empty):
    with pytest.raises(MtvocabError, match="no text in 'fr'"):
        trained({"de": DE, "fr": empty})
    with pytest.raises(MtvocabError, match="no text in 'fr'"):
        on_sample().shrink({"de": DE, "fr": empty}, verbose=False, only_used=True)


USES = {
    "train": lambda texts, **options: trained(texts, train=options).merges,
    "sweep": lambda texts, **options: sweep(
        texts, [300], val=texts, verbose=False, **options
    ).as_dict(),
    "analyze": lambda texts, **options: analyze_corpus(on_sample(), texts, **options).as_dict(),
    "compare": lambda texts, **options: compare([on_sample()], texts, **options).as_dict(),
    "extend": lambda texts, **options: (
        on_sample().extend(texts, 9, verbose=False, **options).merges
    ),
    "shrink": lambda texts, **options: (
        on_sample().shrink(texts, verbose=False, only_used=True, **options).merges
    ),
}


@pytest.mark.parametrize("use", USES)
def test_python_has_the_options_that_its_errors_name(tmp_path, use):
    rows = "".join(f"{de}\t{en}\n" for de, en in zip(DE[:99], EN[:99], strict=True)).replace(
        '"', ""
    )
    path, columns = write(tmp_path / "a.txt", rows + "Ja.\tYes.\n"), {"de": 1, "en": 2}
    clean = USES[use](path, columns=columns)
    write(path, f'Deutsch\tEnglisch\n{rows}"Ja."\t"Yes."\n')
    with pytest.raises(MtvocabError, match='format="csv"'):
        USES[use](path, columns=columns)
    with pytest.raises(MtvocabError, match="header=True"):
        USES[use](path, columns=columns, format="csv")
    assert USES[use](path, columns=columns, format="csv", header=True) == clean
    with pytest.raises(MtvocabError, match=r"format cannot be 'cvs'. Did you mean 'csv'"):
        USES[use](path, columns=columns, format="cvs")
