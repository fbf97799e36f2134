"""Runs in EOLE's environment and answers questions with EOLE's own code, one JSON line each."""

import json
import sys

from eole.config.run import TrainConfig
from eole.constants import CorpusTask
from eole.inputters.inputter import _read_vocab_file, build_vocab
from eole.inputters.text_utils import Numericalizer, clean_example
from eole.transforms import TransformPipe, get_specials, get_transforms_cls, make_transforms


def read(path, min_count=0):
    try:
        return {"tokens": _read_vocab_file(path, min_count)}
    except ValueError as error:
        return {"error": str(error)}


def encode(config, lines):
    """The source and target IDs with which EOLE would train on each line."""
    config = TrainConfig(**config)
    config._validate_data_config()
    classes = get_transforms_cls(config._all_transform)
    vocabs = build_vocab(config, get_specials(config, classes))
    pipe = TransformPipe.build_from(make_transforms(config, classes, vocabs).values())
    numericalize = Numericalizer(vocabs, task=CorpusTask.TRAIN)
    result = {"src": [], "tgt": [], "sizes": [len(vocabs["src"]), len(vocabs["tgt"])]}
    for line in lines:
        text = line.encode().strip().decode()  # as EOLE's corpus reader does
        example = numericalize(clean_example(pipe.apply({"src": text, "tgt": text})))
        result["src"].append(example["src"]["src_ids"])
        result["tgt"].append(example["tgt"]["tgt_ids"])
    return result


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for request in sys.stdin:
        name, arguments = json.loads(request)
        answer = {"read": read, "encode": encode}[name](*arguments)
        print(json.dumps(answer), file=answers, flush=True)
