"""Runs in EOLE's environment and answers questions with EOLE's own code, one JSON line each."""

import json
import sys

from eole.config.run import TrainConfig
from eole.constants import CorpusTask
from eole.inputters.inputter import _read_vocab_file, build_vocab, vocabs_to_dict
from eole.inputters.text_utils import Numericalizer, clean_example
from eole.transforms import TransformPipe, get_specials, get_transforms_cls, make_transforms

loaded = {}


def read(path, min_count=0):
    try:
        return {"tokens": _read_vocab_file(path, min_count)}
    except ValueError as error:
        return {"error": str(error)}


def load(config):
    """Set a config up as `eole train` does. Returns its tokens by ID."""
    config = TrainConfig(**config)
    config._validate_data_config()
    classes = get_transforms_cls(config._all_transform)
    vocabs = build_vocab(config, get_specials(config, classes))
    loaded.update(config=config, vocabs=vocabs, transforms=make_transforms(config, classes, vocabs))
    return vocabs_to_dict(vocabs)


def encode(lines, corpus="corpus_1"):
    """The source and target IDs with which EOLE would train on each line, under the last config."""
    names = loaded["config"].data[corpus].transforms
    pipe = TransformPipe.build_from([loaded["transforms"][name] for name in names])
    numericalize = Numericalizer(loaded["vocabs"], task=CorpusTask.TRAIN)
    result = {"src": [], "tgt": []}
    for line in lines:
        text = line.encode().strip().decode()  # as EOLE's corpus reader does
        batch = [({"src": text, "tgt": text, "cid": corpus, "cid_line_number": 0}, pipe, corpus)]
        [(example, _, _)] = pipe.batch_apply(batch, corpus_name=corpus)
        example = numericalize(clean_example(example))
        result["src"].append(example["src"]["src_ids"])
        result["tgt"].append(example["tgt"]["tgt_ids"])
    return result


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for request in sys.stdin:
        name, arguments = json.loads(request)
        try:
            answer = {"read": read, "load": load, "encode": encode}[name](*arguments)
        except Exception as error:
            answer = {"crash": repr(error)}
        print(json.dumps(answer), file=answers, flush=True)
