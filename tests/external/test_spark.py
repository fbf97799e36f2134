"""Real Spark, on this machine only, against the same work without it."""

import bz2
import functools
import gzip
import lzma
import shutil
import sys

import datasets
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    analyze_corpus,
    encode_dataset,
)
from mtvocab.corpus.corpora import UNNAMED
from mtvocab.corpus.count_table import CountTables
from mtvocab.corpus.inputs import as_corpora
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.training.counting import count_words
from support import awkward_text, files_in, missing, on_sample, sample, separate, trained, write

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore:PySpark does not yet")]

ODD = [
    "",
    " ",
    "\tzwei  Leerzeichen \t",
    "a\x0bb\x0cc\rd\ne\r\n",
    "kein\xa0Umbruch\x85\u2028\u3000\x1c\x1f\u200b\ufeff",
    " line null 7 <eos> <2de> <b>fett</b> \x00 🦊 好",
]
TEXT = {"de": ODD + sample("de") + ODD, "en": ODD[::-1] + sample("en") + ODD}


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    if not shutil.which("java"):
        missing("Spark needs Java 17 or later")
    options = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=options).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(pa.table(TEXT))


def saved(tok, folder):
    tok.save(folder)
    return files_in(folder)


def counted(texts, columns=None):
    return {
        name: (
            {
                word: count
                for part in language.words
                for word, count in zip(part.words.to_pylist(), part.counts, strict=True)
            },
            language.sentences,
            language.samples,
        )
        for name, language in count_words(as_corpora(texts, columns)).items()
    }


# Training


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"word_marker": "suffix", "lowercase": True},
        {"keep_unicode_spaces": True, "min_frequency": 1},
        {
            "language_tags": "auto",
            "symbols": ["<b>", "</b>"],
            "byte_fallback": True,
            "max_token_length": 6,
            "train": {"temperature": 5, "weights": {"en": 3}},
        },
    ],
    ids=["default", "suffix", "spaces", "everything"],
)
def test_the_saved_files_are_those_of_one_machine(tmp_path, frame, options):
    by_columns = {**options, "train": {"columns": ["de", "en"], **options.get("train", {})}}
    there, here = trained(frame.repartition(3), 800, **by_columns), trained(TEXT, 800, **options)
    assert saved(there, tmp_path / "there") == saved(here, tmp_path / "here")


@settings(max_examples=3, phases=[Phase.generate])  # to shrink an example would take many minutes
@given(st.lists(st.tuples(awkward_text, awkward_text), min_size=100, max_size=100))
def test_words_sentences_and_samples_are_those_of_one_machine(spark, pairs):
    pairs = [*pairs, ("Hund", "dog")]  # a column that is all blank is refused
    text = dict(zip(("de", "en"), map(list, zip(*pairs, strict=True)), strict=True))
    assert counted(spark.createDataFrame(pa.table(text)), ["de", "en"]) == counted(text)


def test_a_blank_column_is_refused_as_on_one_machine(spark):
    text = {"de": ["Hund", "Katze"], "en": ["", " "]}
    for table, columns in ((spark.createDataFrame(pa.table(text)), ["de", "en"]), (text, None)):
        with pytest.raises(MtvocabError, match="has no sentences"):
            counted(table, columns)


def test_counts_reach_the_driver_in_bounded_parts(spark, monkeypatch):
    monkeypatch.setattr("mtvocab.corpus.spark.PART_BYTES", 20_000)
    numbers = spark.range(10_000, 20_000).selectExpr("concat('word', id) AS text")
    (corpus,) = as_corpora(numbers)
    parts = [part.words.words.to_pylist() for part in corpus.counted]
    assert max(map(len, parts)) < 200
    assert sorted(w for part in parts for w in part) == [f"word{n}" for n in range(10_000, 20_000)]
    assert counted(numbers)["text"][1:] == (10_000, [f"word{n}" for n in range(10_000, 11_000)])
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_languages_come_from_a_mapping_or_a_translation_column(frame):
    shorter = {"de": frame.select("de"), "en": frame.select("en").limit(50)}
    assert counted(shorter) == counted({"de": TEXT["de"], "en": TEXT["en"][:50]})
    assert counted(frame.selectExpr("1 AS id", "struct(de, en) AS translation")) == counted(TEXT)


def test_columns_are_renamed_or_numbered_as_in_any_table(frame):
    expected = counted({"english": TEXT["en"], "german": TEXT["de"]})
    assert counted(frame, {"english": "en", "german": 1}) == expected


def test_what_is_not_sentences_is_refused(spark):
    pieces = spark.range(20).selectExpr("concat('Ein Hu@@ nd ', id) AS de")
    with pytest.raises(MtvocabError, match="DataFrame, column 'de': is already cut"):
        JointBPETokenizer(100).train(pieces, verbose=False)


def test_a_collation_and_a_dotted_name_change_nothing(spark):
    folded = spark.sql("SELECT collate('Hund hund HUND', 'UTF8_LCASE') AS `de.1`")
    assert counted(folded) == counted({"de.1": ["Hund hund HUND"]})


def test_an_extension_is_that_of_one_machine(tmp_path, frame):
    old, options = trained(sample("de"), 400), {"add": 200, "language_tags": ["<2en>"]}
    there = old.extend(frame, columns=["en"], **options)
    here = old.extend({"en": TEXT["en"]}, **options)
    assert len(there) > len(old) + 100
    assert saved(there, tmp_path / "there") == saved(here, tmp_path / "here")


def test_a_text_file_read_as_the_manual_says_is_read_as_here(tmp_path, spark):
    text = "\ufeffEin Hund\r\n\nein\rCR  \n \n" + "\n".join(sample("de"))
    for name, compress in [("a.txt", bytes), ("a.gz", gzip.compress), ("a.bz2", bz2.compress)]:
        path = write(tmp_path / name, compress(text.encode()))
        there, here = ({"de": t} for t in (spark.read.text(str(path), lineSep="\n"), path))
        assert counted(there)["de"][:2] == counted(here)["de"][:2]
    assert counted(spark.read.text(str(path)))["value"][1] == counted(here)["de"][1] + 1


def test_a_file_that_spark_misreads_is_refused(tmp_path, spark):
    for name, data in [("latin-1.txt", b"M\xfcll\n"), ("a.xz", lzma.compress(b"Hund\n"))]:
        with pytest.raises(MtvocabError, match="text that is not UTF-8"):
            counted(spark.read.text(str(write(tmp_path / name, data)), lineSep="\n"))


def test_tabs_read_as_the_manual_says_keep_their_quotes_and_crs(tmp_path, spark):
    path = write(tmp_path / "a.tsv", '"Ja", sagt er\t\n"Nein\tNA\nein\rCR\ta\\tb\n')
    options = {"sep": "\t", "quote": "", "lineSep": "\n"}
    frame = spark.read.csv(str(path), "de string, en string", **options).fillna("")
    expected = {"de": ['"Ja", sagt er', '"Nein', "ein\rCR"], "en": ["", "NA", "a\\tb"]}
    assert counted(frame, ["de", "en"]) == counted(expected)


def test_counts_that_spark_partitions_keep_their_language(tmp_path, spark):
    counts = spark.sql("SELECT 'um' AS word, 2 AS count, 'pt/BR 100%' AS language")
    counts.write.partitionBy("language").parquet(str(tmp_path / "counts"))
    (corpus,) = CountTables([(UNNAMED, tmp_path / "counts")]).corpora
    assert corpus.languages == ("pt/BR 100%",)


def test_columns_that_share_a_name_are_named(frame):
    joined = frame.selectExpr("1 AS id", "2 AS id", "de", "en")
    assert counted(joined, ["de", "en"]) == counted(TEXT)
    for call, name in [
        (lambda: counted(frame.selectExpr("de", "en AS de"), ["de"]), "de"),
        (lambda: counted(frame.selectExpr("de", "en AS DE"), ["de"]), "de"),
        (lambda: counted(joined, [2, 3]), "id"),
        (lambda: encode_dataset(joined, separate(), **DE_EN), "id"),
    ]:
        with pytest.raises(MtvocabError, match=f"columns are named '{name}'"):
            call()


BAD_ROWS = {
    "a null": "NULL",
    "text that is not UTF-8": "CAST(x'4DFC6C6C' AS STRING)",
    "a line over the limit of 8 MiB": f"repeat('a', id * 0 + {MAX_LINE_BYTES + 1})",
}


def with_bad_rows(spark, value):
    return spark.range(5).selectExpr("'Hund' AS de", f"IF(id < 3, 'dog', {value}) AS en")


@pytest.mark.parametrize("fault", BAD_ROWS)
def test_training_names_the_column_of_a_bad_row(spark, fault):
    with pytest.raises(MtvocabError, match=f"column 'en': 2 rows hold {fault}"):
        JointBPETokenizer().train(with_bad_rows(spark, BAD_ROWS[fault]), columns=["de", "en"])


def test_training_refuses_what_is_no_text(spark, frame):
    for texts, columns, message in [
        (frame, None, r"say which of \['de', 'en'\]"),
        (frame, ["de", "fr"], "no column 'fr'"),
        (spark.range(3), None, "column 'id': holds bigint"),
        (spark.readStream.format("rate").load(), None, "a stream has no end"),
        (frame.limit(0), ["de"], "(?i)no text|no words|empty"),
    ]:
        with pytest.raises(MtvocabError, match=message):
            JointBPETokenizer().train(texts, columns=columns)


def test_text_never_comes_to_the_driver_unasked(frame):
    with pytest.raises(MtvocabError, match="Pass a sample"):
        analyze_corpus(on_sample(), frame.select("de"))


# Encoding

DE_EN = {"src": "de", "tgt": "en"}


@functools.cache
def tagged():
    tok = trained(TEXT, 800, language_tags="auto", symbols=["<b>", "</b>"], byte_fallback=True)
    return TranslationTokenizer(tok, source_eos=True)


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
@pytest.mark.parametrize("large_strings", ["false", "true"])
@pytest.mark.parametrize(
    ("pair", "options"),
    [
        (separate, DE_EN),
        (tagged, {**DE_EN, "tgt_lang": "en", "max_length": 12}),
        (tagged, {"directions": "all", "max_length": 20, "too_long": "drop"}),
        (tagged, {"directions": [("en", "de")], "drop_empty": True, "max_ratio": 1.5}),
    ],
    ids=["separate", "truncated", "all", "filtered"],
)
def test_the_rows_are_those_of_one_machine(spark, frame, pair, options, large_strings):
    spark.conf.set(setting := "spark.sql.execution.arrow.useLargeVarTypes", large_strings)
    try:
        there = encode_dataset(frame, pair(), **options).collect()
    finally:
        spark.conf.unset(setting)
    here = encode_dataset(datasets.Dataset.from_dict(TEXT), pair(), **options)
    assert [row.asDict() for row in there] == here.to_list() != []


def test_unicode_spaces_are_kept_in_the_ids(frame):
    pair = TranslationTokenizer(trained(TEXT, 400, keep_unicode_spaces=True, byte_fallback=True))
    rows = encode_dataset(frame.limit(len(ODD)), pair, **DE_EN).collect()
    assert [row.input_ids for row in rows] == pair(ODD)["input_ids"]
    assert "kein\xa0Umbruch" in pair.decode(rows[4].input_ids)


def test_a_batch_that_is_encoded_in_steps_loses_no_row(frame, monkeypatch):
    monkeypatch.setattr("mtvocab.hf.spark._STEP_PAIRS", 50)
    there = encode_dataset(frame, tagged(), directions="all").collect()
    here = encode_dataset(datasets.Dataset.from_dict(TEXT), tagged(), directions="all")
    assert [row.asDict() for row in there] == here.to_list()


def test_many_directions_do_not_overflow_an_arrow_array(spark):
    """Taken at once, the 12.6 million pairs of this batch have over 2 GiB of source text."""
    languages, line = [a + b for a in "abcdef" for b in "abcdef"], "Hund " * 36
    pair = TranslationTokenizer(trained([line], language_tags=[f"<2{c}>" for c in languages]))
    columns = (f"'{line}' AS {code}" for code in languages)
    frame = spark.range(10_000, numPartitions=1).selectExpr(*columns)
    row = encode_dataset(frame, pair, directions="all").first()
    assert row.input_ids == pair(line, tgt_lang=row.tgt_lang)["input_ids"]


def test_other_columns_pass_through(spark):
    others = ["id", "timestamp'2020-01-02 03:04' AS time", "map('a', 1.5) AS `scores.1`"]
    frame = spark.range(3).selectExpr(
        *others,
        "'stale' AS labels",
        "struct('Ein Hund' AS de, collate('A dog', 'UTF8_LCASE') AS en) AS translation",
    )
    encoded, kept = encode_dataset(frame, separate(), **DE_EN), frame.drop("labels")
    assert encoded.drop("input_ids", "attention_mask", "labels").schema == kept.schema
    assert encoded.drop("input_ids", "attention_mask", "labels").collect() == kept.collect()
    assert encoded.first().labels == separate()(text_target="A dog")["input_ids"]
    assert encode_dataset(frame.limit(0), separate(), **DE_EN).collect() == []


def test_the_first_rows_give_the_warnings(frame):
    with pytest.warns(MtvocabWarning, match=r"DataFrame: dropped \d+ of 372 pairs"):
        encode_dataset(frame, tagged(), **DE_EN, tgt_lang="en", max_length=12)


@pytest.mark.parametrize("fault", BAD_ROWS)
def test_encoding_names_the_column_of_a_bad_row(spark, fault):
    with pytest.raises(MtvocabError, match=f"column 'en': a row holds {fault}"):
        encode_dataset(with_bad_rows(spark, BAD_ROWS[fault]), separate(), **DE_EN)


def test_a_late_null_fails_the_job_and_names_its_column(spark):
    from pyspark.errors import PythonException

    frame = spark.range(5000).selectExpr("'Hund' AS de", "IF(id < 4999, 'dog', NULL) AS en")
    encoded = encode_dataset(frame, separate(), **DE_EN)
    with pytest.raises(PythonException, match="column 'en': a row holds a null"):
        encoded.count()


def test_executors_load_no_heavy_library(frame):
    def loaded(batches):
        assert sum(map(len, batches))
        yield pa.record_batch({"module": list(sys.modules)})

    encode_dataset(frame, tagged(), **DE_EN, tgt_lang="en").count()  # its workers are used again
    modules = {row.module for row in frame.mapInArrow(loaded, "module string").collect()}
    assert "mtvocab.hf.pairs" in modules
    assert modules.isdisjoint({"transformers", "datasets", "torch"})


def test_dropout_is_refused(frame):
    with pytest.raises(MtvocabError, match="a frame is encoded once"):
        encode_dataset(frame, separate().with_dropout(0.1), **DE_EN)
