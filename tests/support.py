"""Data and shorthands that many tests use."""

import contextlib
import functools
import gzip
import io
import os
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import strategies as st

import mtvocab
from mtvocab.cli.main import main

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "data" / "sample"
DATA = Path(os.environ.get("MTVOCAB_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
NTREX_LANGUAGES = ("en", "de", "fr", "ru", "zh", "ja", "th", "ar", "hi")

SYMBOLS = ("<b>", "</b>", "<b>>", "｟ph1｠", "{0}", "0}{", "qq")  # some of them overlap

# One of each kind of pipeline.
PIPELINES = {
    "default": {},
    "suffix": {"word_marker": "suffix", "lowercase": True, "keep_unicode_spaces": False},
    "suffix-tags": {"word_marker": "suffix", "language_tags": ("<2de>", "eng_Latn")},
    "bytes-tags": {"byte_fallback": True, "language_tags": ("<2de>", ">>en<<")},
    "nfkc-lower": {"unicode_form": "nfkc", "lowercase": True, "language_tags": ("eng_Latn",)},
    "raw": {
        "unicode_form": "none",
        "split_punctuation": False,
        "character_coverage": 0.999,
        "keep_unicode_spaces": False,
    },
    "symbols": {"symbols": SYMBOLS, "split_digits": True, "max_token_length": 6},
    "spaces": {"keep_unicode_spaces": True, "required_characters": "\xa0\u3000"},
}

_AWKWARD = [
    *" \t\r\n\x0b\x1c\x85\xa0\u2028\u3000\u200b\ufeff\u0301\u0323¨▁İΣǅﬁ好ि🦊.-1",
    *["<eos>", "<pad>", "<2de>", ">>en<<", "eng_Latn", "</w>", "<0x41>", "Hund", "der", " ", " "],
    *["<b>", "{0}", "qq"],
]
awkward_text = st.lists(st.sampled_from(_AWKWARD) | st.text(max_size=3), max_size=10).map("".join)
_AROUND_SYMBOLS = [*SYMBOLS, *"  <>{}0.-1qx", "hund", "<eos>", "<0x41>", "<b", "｠"]
symbol_text = st.lists(st.sampled_from(_AROUND_SYMBOLS), max_size=10).map("".join)


def missing(reason):
    """Skip, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(name):
    if not (DATA / name).exists():
        missing(f"{DATA / name} is absent; point MTVOCAB_TEST_DATA at the test data")
    return DATA / name


def environment(name):
    """The programs of an environment that `.ci/environments` made."""
    tools = Path(os.environ.get("MTVOCAB_ENVS", ROOT / ".envs")).absolute() / name / "bin"
    if not tools.exists():
        missing(f"{tools} is absent; make it with `.ci/environments {name}`")
    return tools


def lines_of(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return data.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def sample(language, split="train"):
    return lines_of(SAMPLE / f"{split}.{language}")


def multi30k(language, split="train"):
    return lines_of(shared(f"multi30k/{split}.{language}.gz"))


def ntrex(language):
    return lines_of(shared(f"ntrex/news.{language}"))


def held_out():
    """Every Multi30k validation and test line, and all of NTREX."""
    captions = [multi30k(language, split) for language in ("de", "en") for split in ("val", "test")]
    return [line for lines in (*captions, *map(ntrex, NTREX_LANGUAGES)) for line in lines]


def trained(texts, vocab_size=600, *, train=None, **settings):
    tok = mtvocab.JointBPETokenizer(vocab_size, **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The vocabulary has only|Without byte fallback")
        tok.train(texts, verbose=False, **(train or {}))
    return tok


@functools.cache
def on_sample(pipeline="default"):
    """Shared between tests: do not change it."""
    return trained(sample("de") + sample("en"), 800, **PIPELINES[pipeline])


@functools.cache
def on_multi30k(pipeline="default"):
    return trained(multi30k("de") + multi30k("en"), 8000, **PIPELINES[pipeline])


@functools.cache
def separate():
    return mtvocab.TranslationTokenizer(trained(sample("de"), 500), trained(sample("en"), 400))


ENGINES = ("tokenizers", "gigatoken")


@contextlib.contextmanager
def merging_with(engine):
    """Have the bulk encoders that start in this block use `engine` from their first piece on.

    Gives a list, which says for each one that asked for gigatoken whether it got it.
    """
    from mtvocab.codec import fast, piece_encoder

    got = []

    def watched(*arguments):
        merger = fast.fast_merger(*arguments) if engine == "gigatoken" else None
        got.append(merger is not None)
        return merger

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("error", ".*gigatoken")
        patch.setattr(piece_encoder, "FAST_AFTER_BYTES", 0)
        patch.setattr(piece_encoder, "fast_merger", watched)
        yield got


def bare(tok, texts):
    return tok(texts, add_special_tokens=False)["input_ids"]


def true_counts(tok, texts):
    counts = Counter(id_ for row in bare(tok, texts) for id_ in row)
    return [counts[id_] for id_ in range(len(tok))]


def tiny_model(config_class, **settings):
    from transformers import AutoModelForSeq2SeqLM, set_seed

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 128}
    parts = {f"{part}_{key}": sizes[key] for part in ("encoder", "decoder") for key in sizes}
    rest = {"d_model": 64, "dropout": 0.0, "max_position_embeddings": 128, "scale_embedding": True}
    set_seed(0)
    return AutoModelForSeq2SeqLM.from_config(config_class(**parts | rest | settings))


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Result(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments, stdin=b""):
    """Run the command in this process."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


def succeed(*arguments, stdin=b""):
    result = cli(*arguments, stdin=stdin)
    assert result.status == 0, result.err
    return result


def run(*command, env=None, **options):
    """Run a new process, which must succeed, and return its output."""
    done = subprocess.run(
        [str(part) for part in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def python(code, *arguments, **options):
    return run(sys.executable, "-c", code, *arguments, **options)


SAMPLE_ARGS = ("--src", SAMPLE / "train.de", "--tgt", SAMPLE / "train.en")


@functools.cache
def download(name):
    """The folder of a checkpoint on the Hub, which is then also found by name, offline."""
    code = (
        "import sys; from mtvocab.formats.paths import download; "
        "print(download(sys.argv[1], with_weights=True))"
    )
    return Path(python(code, name, env={"HF_HUB_OFFLINE": "0"}).strip())
