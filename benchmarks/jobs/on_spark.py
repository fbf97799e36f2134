"""Jobs on a local Spark. Each prints its seconds without the imports and Spark's start."""

import os
import sys
from pathlib import Path

from job import run, seconds


def _session():
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
    }
    return SparkSession.builder.config(map=options).getOrCreate()


def train(src, tgt, size, where):
    from mtvocab import JointBPETokenizer

    tok, texts = JointBPETokenizer(int(size)), {"de": Path(src), "en": Path(tgt)}
    if where == "here":
        return seconds(lambda: tok.train(texts))
    with _session() as spark:
        frames = {name: spark.read.text(str(path), lineSep="\n") for name, path in texts.items()}
        return seconds(lambda: tok.train(frames))


def encode(model, pairs):
    """From Parquet to Parquet."""
    from mtvocab import TranslationTokenizer, encode_dataset

    pair = TranslationTokenizer.load(model)
    with _session() as spark:
        frame, out = spark.read.parquet(pairs), f"{pairs}.encoded"
        return seconds(
            lambda: encode_dataset(frame, pair, src="de", tgt="en").write.parquet(out, "overwrite")
        )


if __name__ == "__main__":
    run(globals())
