import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtvocab import MtvocabError
from mtvocab.corpus.corpora import UNNAMED
from mtvocab.corpus.count_table import CountTables
from support import SAMPLE, SAMPLE_ARGS, cli, files_in, sample, succeed, write


def train(out, *inputs):
    succeed("train", *inputs, "--vocab-size", 700, "--lowercase", "--out", out)
    return {name: data for name, data in files_in(out).items() if "config.json" not in name}


@pytest.mark.parametrize("mode", ["--separate", "--no-separate"])
def test_counted_shards_give_the_files_that_the_text_gives(tmp_path, mode):
    for name, lines in {"1": sample("de")[:99], "2": sample("de")[99:], "3": sample("en")}.items():
        succeed("count", "-", "--out", tmp_path / name, stdin="\n".join(lines))
    assert pq.read_table(tmp_path / "1").column_names == ["word", "count"]
    tables = ["--src-counts", tmp_path / "1", tmp_path / "2", "--tgt-counts", tmp_path / "3"]
    assert train(tmp_path / "a", *tables, mode) == train(tmp_path / "b", *SAMPLE_ARGS, mode)


@pytest.mark.parametrize("count", ["count(*)", "sum(1)", "count(*)::DECIMAL(20, 0)"])
def test_a_table_that_duckdb_wrote(tmp_path, count):
    messy = write(tmp_path / "de", (SAMPLE / "train.de").read_text().replace(", ", ",\t  "))
    duckdb.sql(f"""
        SELECT word, {count} AS count
        FROM (SELECT unnest(string_split(content, ' ')) AS word
              FROM read_text(['{messy}', '{SAMPLE / "train.en"}']))
        GROUP BY word
    """).write_parquet(str(tmp_path / "counts.parquet"))
    from_counts = train(tmp_path / "a", "--counts", tmp_path / "counts.parquet")
    assert from_counts["tokenizer.json"] == train(tmp_path / "b", *SAMPLE_ARGS)["tokenizer.json"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"word": ["a", "b"], "count": [1, -2]}, "row 2: the count -2"),
        ({"word": ["a", "b"], "count": [1.0, 2.5]}, "row 2: the count 2.5"),
        ({"word": ["a"], "count": ["1"]}, "row 1: the count '1'"),
        ({"word": ["a", None], "count": [1, 2]}, "'word', row 2"),
        ({"word": ["a"], "counts": [1]}, "Did you mean 'counts'?"),
        ({"word": ["ab"] * 10_000, "count": [10**13] * 10_000}, "too many to sum"),
    ],
)
def test_bad_tables(tmp_path, table, message):
    pq.write_table(pa.table(table), tmp_path / "bad")
    result = cli("train", "--counts", tmp_path / "bad", "--out", tmp_path / "out")
    assert result.status == 1
    assert message in result.err


def test_a_folder_as_spark_writes_it(tmp_path):
    folder = tmp_path / "counts"
    for role, language in {"src": "de", "tgt": "en"}.items():
        for number, lines in enumerate([sample(language)[:99], sample(language)[99:], []]):
            part = folder / f"language={role}" / f"part-{number}.snappy.parquet"
            succeed("count", "-", "--out", part, stdin="\n".join(lines))
            write(part.with_name(f".{part.name}.crc"), "crc")
    write(folder / "_SUCCESS", "")
    assert train(tmp_path / "a", "--counts", folder) == train(tmp_path / "b", *SAMPLE_ARGS)
    (folder / "_temporary").mkdir()
    assert "did not finish" in cli("train", "--counts", folder, "--out", tmp_path / "c").err


def test_a_partition_names_its_language_as_it_was_before_escaping(tmp_path):
    folder = tmp_path / "counts"
    duckdb.sql(f"""
        COPY (SELECT 'um' AS word, 2 AS count, 'pt/BR' AS language)
        TO '{folder}' (FORMAT parquet, PARTITION_BY language)
    """)
    assert [language for _, language, _ in CountTables([(UNNAMED, folder)])] == ["pt/BR"]
    (folder / "language=pt%2FBR").rename(folder / "language=__HIVE_DEFAULT_PARTITION__")
    assert [language for _, language, _ in CountTables([("pt", folder)])] == ["pt"]
    with pytest.raises(MtvocabError, match="language is null or empty"):
        CountTables([(UNNAMED, folder)])


def test_one_table_serves_both_rules_for_spaces(tmp_path):
    spaced = [line.replace(" ", "\xa0", 1).replace(".", "\u202f!\u3000") for line in sample("de")]
    text = write(tmp_path / "de", "\n".join(spaced))
    succeed("count", text, "--out", tmp_path / "counts")
    results = []
    for rule in ("--keep-unicode-spaces", "--no-keep-unicode-spaces"):
        results.append(train(tmp_path / f"a{rule}", "--counts", tmp_path / "counts", rule))
        from_text = train(tmp_path / f"b{rule}", "--lang", f"text={text}", rule)
        assert results[-1] == from_text
    assert results[0]["tokenizer.json"] != results[1]["tokenizer.json"]
