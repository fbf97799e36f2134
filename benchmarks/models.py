"""Each tool's tokenizer for a corpus: where it lies, what trains it, and what encodes with it."""

from dataclasses import dataclass
from pathlib import Path

from commands import Command, job, mtvocab

SIZE = 32_000
SENTENCEPIECE_SAMPLE = 100_000


@dataclass(frozen=True)
class Model:
    folder: Path
    train: Command
    encoder: tuple = ("ours", "tokens_mtvocab")  # a job

    def ready(self):
        """Train it, unless an earlier run has."""
        if not any(self.folder.iterdir()):
            self.train.measure()

    def count_tokens(self, text):
        return job(*self.encoder, self.folder, text, env=self.train.env, prepare=self.ready)


def ours(text, name="ours", *flags, size=SIZE, inputs=None):
    out = _folder(text, name)
    inputs = inputs or ["--src", text.src, "--tgt", text.tgt]
    return Model(
        out, mtvocab("train", *inputs, "--vocab-size", size, "--out", out, "--overwrite", *flags)
    )


def released(text):
    model = ours(text, "release")
    return Model(model.folder, model.train.released())


def without_fast(text):
    model = ours(text, "without-fast")
    return Model(model.folder, model.train.without_fast())


def peer(text, tool, *, name=None, more=(), env=None):
    out = _folder(text, name or tool)
    train = job("peers", f"train_{tool}", text.both, out, SIZE, *more, env=env)
    return Model(out, train, ("peers", f"tokens_{tool}"))


def sentencepiece(text):
    return peer(text, "sentencepiece")


def sampling_sentencepiece(text):
    return peer(text, "sentencepiece", name="sample", more=[SENTENCEPIECE_SAMPLE])


def youtokentome(text):
    return peer(text, "yttm", env="yttm")


def _folder(text, name):
    (text.folder / name).mkdir(exist_ok=True)
    return text.folder / name
