"""Spark on this machine's cores, beside the same cores without it.

The peak memory is that of the driver's Python, without Java and the workers.
"""

from functools import partial

import layouts
import models
from commands import job


def beside_one_machine(bench, corpus):
    text = bench.corpus(corpus)
    train = partial(job, "on_spark", "train", text.src, text.tgt, models.SIZE)
    commands = {"mtvocab on Spark": train("spark"), "mtvocab on one machine": train("here")}
    bench.race(f"`train` on {text}", commands, inner=True, megabytes=text.megabytes)

    model = models.ours(text)
    with_model = partial(job, prepare=model.ready)
    commands = {
        "mtvocab on Spark": with_model("on_spark", "encode", model.folder, layouts.parquet(text)),
        "mtvocab on one machine": with_model(
            "ours", "dataset", model.folder, text.src, text.tgt, "pair"
        ),
    }
    bench.race(f"`encode_dataset` on {text}", commands, inner=True, megabytes=text.megabytes)
