"""Languages by name."""

import gzip

import pyarrow.parquet as pq
import pytest

from mtvocab import JointBPETokenizer, TranslationTokenizer
from support import (
    SAMPLE_ARGS,
    bare,
    cli,
    files_in,
    multi30k,
    sample,
    succeed,
    trained,
    write,
)

TEXT = {"de": sample("de"), "en": sample("en"), "fr": ["Un chien court.", "Deux chiens."] * 180}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in {**TEXT, "a.fr": TEXT["fr"][:100], "b.fr": TEXT["fr"][100:]}.items():
        write(tmp_path / name, "\n".join(lines))
    rows = ["\t".join(row) for row in zip(*TEXT.values(), strict=True)]
    write(tmp_path / "all.tsv", "\n".join(["de\tEnglish\tfr", *rows]))
    write(tmp_path / "c.yaml", "lang: {de: de, en: en, fr: [a.fr, b.fr]}")
    write(tmp_path / "columns.yaml", "dataset: all.tsv\ncolumns: {de: de, en: 2, fr: fr}")
    return tmp_path


def train(*arguments):
    return succeed("train", *arguments, "--vocab-size", 600, "--out", "out")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    TranslationTokenizer(trained(TEXT, train={"temperature": 2})).save(folder)
    return files_in(folder)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--lang", "de=de", "en=en", "fr=a.fr", "fr=b.fr"],
        ["--lang", "de=de", "--lang", "en=en", "fr=*.fr"],
        ["--config", "c.yaml"],
        ["--config", "columns.yaml"],
        ["--pairs", "all.tsv", "--columns", "de", "en=English", "fr"],
    ],
)
def test_named_languages_give_what_the_python_mapping_gives(here, expected, arguments):
    assert train(*arguments, "--temperature", 2).err == ""
    assert files_in(here / "out") == expected


@pytest.mark.parametrize("tables", [["--counts", "all"], ["--lang-counts", "de=1", "en=2", "fr=3"]])
def test_counts_by_language(here, expected, tables):
    succeed("count", "--config", "c.yaml", "--out", "all")
    for number, language in enumerate(TEXT, 1):
        succeed("count", language, "--out", number)
    train(*tables, "--temperature", 2)
    for name in ("tokenizer.json", "token_counts.parquet"):
        assert files_in(here / "out")[name] == expected[name]


@pytest.mark.parametrize(
    "settings",
    [
        [
            *["--language-tags", "auto", "--symbols", "{0}", "<b>", "--symbols=->"],
            *["--required-characters", "€+", "--split-digits", "--max-token-length", 4],
        ],
        ["--config", "settings.yaml"],
    ],
)
def test_the_settings_for_pieces_as_flags_and_as_keys(here, settings):
    write(
        here / "settings.yaml",
        'language_tags: auto\nsymbols: ["{0}", <b>, ->]\nrequired_characters: €+\n'
        "split_digits: true\nmax_token_length: 4\n",
    )
    train("--lang", "fr=fr", "de=de", *settings)
    tok = JointBPETokenizer.load("out")
    assert tok.convert_ids_to_tokens(list(range(4, 9))) == ["<2de>", "<2fr>", "{0}", "<b>", "->"]
    assert tok.decode(tok.encode("<b>{0} € + e->")) == "<b>{0} € + e->"
    assert tok._data().source.settings.split_digits
    assert max(len("".join(merge).lstrip("▁")) for merge in tok.merges) == 4


def test_temperature_shortens_a_small_language(tmp_path):
    texts = {"de": multi30k("de"), "en": multi30k("en"), "fr": multi30k("fr")[:2000]}
    named = [f"{name}={write(tmp_path / name, chr(10).join(text))}" for name, text in texts.items()]
    succeed("train", "--lang", *named, "--temperature", 5, "--out", tmp_path / "cli")
    balanced = trained(texts, 8000, train={"temperature": 5})
    TranslationTokenizer(balanced).save(tmp_path / "python")
    assert files_in(tmp_path / "cli") == files_in(tmp_path / "python")
    before, after = (
        sum(map(len, bare(tok, multi30k("fr", "val")))) for tok in (trained(texts, 8000), balanced)
    )
    assert after < 0.93 * before


def test_each_split_has_a_row_for_each_language(here):
    held_out = ["--val-lang", "de=de", "fr=a.fr", "--test-lang", "fr=b.fr"]
    validation, test = train("--config", "c.yaml", *held_out).out.split("\n\n")[-4:-2]
    assert [row.split()[:2] for row in validation.splitlines()[2:]] == [
        ["de", "360"],
        ["fr", "100"],
    ]
    assert [row.split()[:2] for row in test.splitlines()[2:]] == [["fr", "260"]]


@pytest.mark.parametrize("command", ["train", "count"])
@pytest.mark.parametrize("others", [[], ["de=de"]])
def test_a_language_without_text_is_refused(here, command, others):
    write(here / "cs", " \n\n")
    result = cli(command, "--lang", *others, "cs=cs", "--out", "out")
    assert (result.status, "cs: has no sentences" in result.err) == (1, True)
    assert not (here / "out").exists()
    succeed(command, "--lang", *others, "cs=cs", "cs=fr", "cs=cs", "--out", "out")


def test_held_out_text_has_a_limit(here):
    write(here / "val.gz", gzip.compress(b"\n" * 1_000_000) * 500)
    result = cli("train", "--src", "de", "--val-src", "val.gz", "--out", "out")
    assert (result.status, "val.gz: is past the limit" in result.err) == (1, True)


def test_format_text_is_for_the_text_beside_a_table(here):
    write(here / "numbers", "17\n4\n")
    arguments = ["--dataset", "all.tsv", "--columns", "de", "fr", "--val-lang", "de=numbers"]
    assert "--format text" in cli("train", *arguments, "--out", "out").err
    validation = train(*arguments, "--format", "text").out.split("\n\n")[-3]
    assert validation.splitlines()[-1].split()[:2] == ["de", "2"]


@pytest.mark.parametrize("training", [["--dataset", "all.tsv"], ["--config", "c.yaml"]])
def test_held_out_tables_take_the_columns(here, training):
    _, out, err = train(*training, "--val-pairs", "all.tsv", "--columns", "de", "en=2", "fr")
    assert err == ""
    assert [row.split()[:2] for row in out.split("\n\n")[-3].splitlines()[-3:]] == [
        [name, "360"] for name in TEXT
    ]


def test_the_summary_is_readable_with_200_languages(here):
    names = [f"l{n}" for n in range(200)]
    write(here / "small", "Ein Hund.\n")
    lines = train("--lang", *(f"{name}=small" for name in names)).out.splitlines()
    assert [line.split()[0] for line in lines[1:201]] == names
    assert len(lines) < 230 and max(map(len, lines)) < 100
    assert pq.read_schema(here / "out/token_counts.parquet").names[-1] == "l199_count"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--src", "de", "en"], "all the text is 'src'. Name each language, as in --lang"),
        ([*SAMPLE_ARGS, "--separate"], "no effect with --separate"),
    ],
)
def test_a_temperature_that_cannot_do_its_job(here, arguments, message):
    result = cli("train", *arguments, "--temperature", 5, "--out", "out")
    assert (result.status, message in result.err) == (2, True)
    assert "temperature" not in train(*arguments).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lang", "de"], "give each file with its language"),
        (["--lang", "data/lang=de/part"], "give each file with its language"),
        (["--lang", "de=-", "en=-"], "only once"),
        (["--lang", "de=de", "--header"], "--header is for tables"),
        (["--src", "-", "--language-tags", "auto"], "needs the text by language"),
        ([*SAMPLE_ARGS, "--separate", "--language-tags", "auto"], "needs the text by language"),
        (["--config", "c.yaml", "--separate"], "'de' does not say which"),
        (["--config", "columns.yaml", "--src-column", "de"], "but not both"),
        (["--pairs", "all.tsv", "--columns", "de=1", "de=2"], "a language twice"),
        (["--lang", "de=de", "--columns", "fr"], "no table to take it from"),
    ],
)
def test_mistakes(here, arguments, message):
    result = cli("train", *arguments, "--out", "out")
    assert (result.status, message in result.err) == (2, True)
