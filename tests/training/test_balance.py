from collections import Counter

import pyarrow.parquet as pq
import pytest

from mtvocab import JointBPETokenizer, MtvocabError, analyze_tokenization_quality
from support import SAMPLE, SAMPLE_ARGS, bare, multi30k, sample, succeed, trained


def test_a_weight_is_repeated_text_but_frequencies_stay_true(tmp_path):
    de, en = sample("de"), sample("en")
    tok = trained({"de": de, "en": en}, train={"weights": {"de": 3}})
    assert tok.merges == trained(de * 3 + en).merges != trained(de + en).merges
    tok.save(tmp_path)
    saved = pq.read_table(tmp_path / "token_counts.parquet")["de_count"].to_pylist()
    true = Counter(id_ for row in bare(tok, de) for id_ in row)
    assert saved == [true[id_] for id_ in range(len(tok))]


def test_a_weight_for_one_file_multiplies_that_of_its_side(tmp_path):
    extra = SAMPLE / "val.de"
    weights = ["--weights", "src=2", f"{extra}=3"]
    succeed("train", *SAMPLE_ARGS, "--src", extra, *weights, "--vocab-size", 600, "--out", tmp_path)
    expected = trained(sample("de") * 2 + sample("de", "val") * 6 + sample("en"))
    assert JointBPETokenizer.load(tmp_path).merges == expected.merges


def test_temperature_helps_the_small_language():
    texts, val = {"de": multi30k("de")[:2000], "en": multi30k("en")}, multi30k("de", "val")
    plain, balanced = (
        analyze_tokenization_quality(trained(texts, 8000, train={"temperature": t}), val)
        for t in (1, 5)
    )
    assert balanced["avg_tokens_per_word"] < 0.95 * plain["avg_tokens_per_word"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": {"deu": 2}}, "Did you mean 'de'"),
        ({"weights": {"de": 0}}, "weights cannot be 0"),
        ({"weights": {"de": float("nan")}}, "weights cannot be nan"),
        ({"temperature": 0.5}, "temperature cannot be 0.5"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(MtvocabError, match=message):
        trained({"de": ["Hund"]}, train=options)
