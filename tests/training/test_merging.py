"""The call to the trainer leaves the process as it found it."""

import os
import threading

import pytest

from support import sample, trained

NAME = "TOKENIZERS_PARALLELISM"


@pytest.fixture(params=[None, "true"])
def parallelism(request, monkeypatch):
    monkeypatch.setenv(NAME, request.param or "")
    if not request.param:
        monkeypatch.delenv(NAME)
    return request.param


def test_training_restores_the_parallelism(parallelism):
    trained(sample("de"), 200)
    assert os.environ.get(NAME) == parallelism


def test_so_does_one_that_is_interrupted_while_it_merges(parallelism, monkeypatch):
    merging, done = threading.Event(), threading.Event()

    class SlowLearner:
        """Real merging is over before a test could interrupt it."""

        def train_from_iterator(self, stream, trainer):
            list(stream)
            merging.set()
            done.wait()

    def interrupted(work, tick):
        threading.Thread(target=work, daemon=True).start()
        merging.wait()
        assert os.environ[NAME] == "false"
        raise KeyboardInterrupt

    monkeypatch.setattr(merging, "Tokenizer", lambda model: SlowLearner())
    monkeypatch.setattr(merging, "in_new_thread", interrupted)
    try:
        with pytest.raises(KeyboardInterrupt):
            trained(sample("de"), 200)
        assert os.environ.get(NAME) == parallelism
    finally:
        done.set()
