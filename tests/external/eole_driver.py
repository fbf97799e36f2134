"""Runs in EOLE's environment and answers questions with EOLE's own code, one JSON line each."""

import json
import logging
import os
import sys
import tempfile
from pathlib import Path

from eole.bin.run.train import Train, _get_parser
from eole.config.run import PredictConfig, TrainConfig
from eole.constants import CorpusTask
from eole.inputters.dynamic_iterator import build_dynamic_dataset_iter
from eole.inputters.inputter import _read_vocab_file, dict_to_vocabs, vocabs_to_dict
from eole.inputters.text_corpus import ParallelCorpus, build_corpora_iters
from eole.inputters.text_utils import Numericalizer, transform_bucket
from eole.models.model_saver import build_model_saver, get_metadata
from eole.train_single import TrainingInitializer, ValidationConfigurer
from eole.transforms import get_transforms_cls, make_transforms

loaded = {}
PARSER = _get_parser()


def read(path, min_count=0):
    try:
        return {"tokens": _read_vocab_file(path, min_count)}
    except ValueError as error:
        return {"error": str(error)}


def load(config):
    """Set a config up as `eole train` does, short of building the model. Returns its vocabularies.

    `config` is the values of one, or a file, in whose folder EOLE then runs.
    """
    loaded.clear()
    if isinstance(config, str):
        os.chdir(Path(config).parent)
        config = Train.build_config(PARSER.parse_args(["-config", config]))
    else:
        config = TrainConfig(**config)
    config._validate_vocab_config()
    context = loaded["context"] = TrainingInitializer(config).initialize()
    ValidationConfigurer.configure_validation_transforms(context.config)
    return vocabs_to_dict(context.vocabs)


def encode(lines, corpus="corpus_1"):
    """The IDs with which the last config would train on each line, as source and as target."""
    context = loaded["context"]
    task = CorpusTask.VALID if corpus == "valid" else CorpusTask.TRAIN
    with as_file(lines) as file:
        corpora = {corpus: ParallelCorpus(corpus, file.name, file.name)}
        rows = build_corpora_iters(corpora, context.transforms, context.config.data)[corpus]
        examples = transform_bucket(task, list(rows))
    return ids_of(map(Numericalizer(context.vocabs, task=task), examples or []), lines)


def save(folder):
    """Write all that training under the last config would save, but for the weights."""
    context = loaded["context"]
    context.config.training.__dict__["model_path"] = folder
    saver = build_model_saver(context.config, None, context.vocabs, None, -1, context.transforms)
    saver.update_step_dir(1)
    saver._save_transforms_artifacts()
    saver._save_vocab()
    saver._save_config()
    return {}


def predict(folder, lines):
    """The vocabularies of `eole predict`, and its IDs for each line, as source and gold target."""
    with as_file(lines) as file:
        config = PredictConfig(model_path=folder, src=file.name, tgt=file.name)
        vocabs = dict_to_vocabs(get_metadata(folder)["vocab"])
        transforms = make_transforms(config, get_transforms_cls(config._all_transform), vocabs)
        batches = build_dynamic_dataset_iter(config, transforms, vocabs, task=CorpusTask.INFER)
        examples = [example for bucket, _ in batches._bucketing() for example in bucket]
    return {"vocabs": vocabs_to_dict(vocabs), **ids_of(examples, lines)}


def as_file(lines):
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write("".join(f"{line}\n" for line in lines).encode())
    file.flush()
    return file


def ids_of(examples, lines):
    """A line that EOLE drops has no IDs."""
    ids = {"src": [None] * len(lines), "tgt": [None] * len(lines)}
    for example in examples:
        for role, rows in ids.items():
            rows[example["cid_line_number"]] = example[role][f"{role}_ids"]
    return ids


if __name__ == "__main__":
    logging.disable()
    answers, sys.stdout = sys.stdout, sys.stderr
    questions = {function.__name__: function for function in (read, load, encode, save, predict)}
    for request in sys.stdin:
        name, arguments = json.loads(request)
        try:
            answer = questions[name](*arguments)
        except (Exception, SystemExit) as error:  # subword-nmt exits on a bad file
            answer = {"crash": repr(error)}
        print(json.dumps(answer), file=answers, flush=True)
