"""What stock `transformers` does with a checkpoint, without mtvocab."""

import gzip
import json
from pathlib import Path

from job import run


def download(name, folder):
    from huggingface_hub import snapshot_download

    files = ["*.json", "*.model", "model.safetensors"]
    snapshot_download(name, local_dir=folder, allow_patterns=files, ignore_patterns="*/*")


def import_sentencepiece():
    import sentencepiece  # noqa: F401


def import_auto_tokenizer():
    from transformers import AutoTokenizer, PreTrainedTokenizerFast  # noqa: F401


def imports():
    from transformers import AutoTokenizer, XLMRobertaForMaskedLM  # noqa: F401


def _load(folder):
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(folder), AutoModelForMaskedLM.from_pretrained(folder)


def load_and_save(folder, out):
    for part in _load(folder):
        part.save_pretrained(out)


def usual_recipe(folder, out, *files):
    """Keep the used tokens and the specials. It keeps no alphabet, and checks nothing.

    This stands in for the packages that do the job: `tokenizer-extension` does not install,
    `vocabtrimmer` fails to import beside a current `huggingface_hub`, and `hf-trim` has nothing
    for this model.
    """
    import torch

    tok, model = _load(folder)
    lines = [line for file in files for line in gzip.open(file, "rt", encoding="utf-8")]  # noqa: SIM115
    kept = sorted({id_ for row in tok(lines)["input_ids"] for id_ in row} | {*tok.all_special_ids})

    rows, bias = model.get_input_embeddings().weight[kept], model.lm_head.bias[kept]
    model.resize_token_embeddings(len(kept))
    with torch.no_grad():
        model.get_input_embeddings().weight.copy_(rows)
        model.lm_head.bias.copy_(bias)
    model.save_pretrained(out)

    tok.save_pretrained(out)
    spec = json.loads((file := Path(out, "tokenizer.json")).read_text(encoding="utf-8"))
    spec["model"]["vocab"] = [spec["model"]["vocab"][id_] for id_ in kept]
    for token in spec["added_tokens"]:
        token["id"] = kept.index(token["id"])
    file.write_text(json.dumps(spec), encoding="utf-8")


if __name__ == "__main__":
    run(globals())
