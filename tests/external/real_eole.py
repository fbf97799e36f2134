"""The one process of real EOLE that its tests ask, and what a config needs besides an export."""

import atexit
import functools
import json
import subprocess
from pathlib import Path

from support import SAMPLE, environment

CORPUS = {"path_src": str(SAMPLE / "train.de"), "path_tgt": str(SAMPLE / "train.en")}
WHAT_THE_USER_ADDS = {
    "data": {"corpus_1": CORPUS},
    "model": {
        "architecture": "transformer",
        "layers": 1,
        "hidden_size": 32,
        "heads": 2,
        "embeddings": {"word_vec_size": 32},
    },
    "training": {"train_steps": 3, "batch_size": 8, "bucket_size": 64, "num_workers": 0},
}


@functools.cache
def _driver():
    command = [environment("eole") / "python", Path(__file__).with_name("eole_driver.py")]
    driver = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(driver.communicate)
    return driver


def eole(name, *arguments):
    """Call a function of eole_driver.py. If EOLE fails, the answer has the key "crash"."""
    print(json.dumps([name, arguments], default=str), file=_driver().stdin, flush=True)
    return json.loads(_driver().stdout.readline())
