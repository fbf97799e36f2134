"""Shrinking a pretrained checkpoint, and verifying, beside the work that neither can avoid."""

from functools import partial

import models
from commands import job, mtvocab
from corpora import once
from places import WORK, public_data

XLM_R = "FacebookAI/xlm-roberta-base"


def shrink(bench):
    original, out = WORK / "xlm-roberta-base", WORK / "shrunk"
    text = [public_data(f"multi30k/train.{language}.gz") for language in ("de", "en")]
    download = partial(once, original, _download)
    run = partial(job, "checkpoints", prepare=download)
    options = ["--with-model", "--out", out / "ours", "--overwrite"]
    commands = {
        "mtvocab shrink": mtvocab("shrink", original, *text, *options, prepare=download),
        "Only loading and saving both": run("load_and_save", original, out / "copy"),
        "Only the imports": run("imports"),
        "The usual recipe": run("usual_recipe", original, out / "recipe", *text),
    }
    bench.race(f"Shrinking {XLM_R} to Multi30k, with its model", commands)


def verify(bench):
    model = models.ours(bench.corpus("10mb"))

    def verifying(toolkit):
        out = model.folder.with_name(f"for-{toolkit}")

        def prepare():
            model.ready()
            once(out, partial(_export, model.folder, toolkit))

        return mtvocab("verify", model.folder, out, prepare=prepare)

    itself = mtvocab("verify", model.folder, model.folder, prepare=model.ready)
    commands = {"Importing SentencePiece": job("checkpoints", "import_sentencepiece")}
    commands |= {f"verify, {name}": verifying(name) for name in ("sentencepiece", "eole", "marian")}
    commands["Importing `AutoTokenizer`"] = job("checkpoints", "import_auto_tokenizer")
    commands["verify, Hugging Face"] = itself
    bench.race(f"Verifying {models.SIZE:,} tokens", commands)


def _download(folder):
    job("checkpoints", "download", XLM_R, folder).measure()


def _export(tokenizer, toolkit, folder):
    mtvocab("export", tokenizer, "--to", toolkit, "--out", folder).measure()
