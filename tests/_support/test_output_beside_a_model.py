"""A model never loses its tokenizer to a command, or to `save`."""

import json
import shutil
import warnings
from pathlib import Path

import pytest
from transformers import AutoTokenizer, MarianConfig

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    export_tokenizer,
)
from support import (
    SAMPLE_ARGS,
    cli,
    files_in,
    on_sample,
    separate,
    shared,
    tiny_model,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def is_refused(*arguments, out="m", weights="model.safetensors"):
    before, result = files_in(Path(out)), cli(*arguments, "--out", out, "--overwrite")
    if refused := f"holds a model ({weights})" in result.err:
        assert files_in(Path(out)) == before
    assert result.status == refused, result.err
    return refused


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    pair, folder = TranslationTokenizer(on_sample()), tmp_path_factory.mktemp("checkpoint")
    tiny_model(MarianConfig, **pair.model_config()).save_pretrained(folder)
    with warnings.catch_warnings(action="error"):
        pair.save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def here(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint, "m")
    TranslationTokenizer(on_sample()).save("same")
    on_sample("suffix").save("other")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        (("train", *SAMPLE_ARGS, "--vocab-size", 800, "--lowercase"), True),
        (("sweep", *SAMPLE_ARGS, "--sizes", 300, "--vocab-size", 300), True),
        (("import", "other"), True),
        (("shrink", "m", "--vocab-size", 300), True),
        (("shrink", "same", "--vocab-size", 300), True),
        (("train", *SAMPLE_ARGS, "--vocab-size", 800), False),
        (("import", "same"), False),
        (("extend", "same", "--language-tags", "<2fr>"), True),
        (("train", *SAMPLE_ARGS, "--vocab-size", 800, "--no-source-eos"), True),
        (("train", *SAMPLE_ARGS, "--vocab-size", 800, "--separate"), True),
        (("export", "m", "--to", "eole"), False),
        (("shrink", "m", "--vocab-size", 300, "--with-model"), False),
    ],
)
def test_a_command_is_refused_unless_the_ids_stay_or_the_model_follows(arguments, refused):
    assert is_refused(*arguments) == refused


def test_a_command_is_refused_where_it_cannot_know_the_models_ids(here):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (here / "m" / name).unlink()
    assert is_refused("import", "other")


def test_a_new_tokenizer_does_not_fit_for_having_as_many_tokens_as_there_are_rows(here):
    write(here / "m" / "config.json", '{"vocab_size": 808}')  # the model has spare rows
    assert is_refused("train", *SAMPLE_ARGS, "--vocab-size", 808, "--lowercase")


def test_weights_that_are_not_rewritten_keep_their_tokenizer(here):
    write(here / "m" / "model.bin", "converted from the old model")
    assert is_refused("shrink", "m", "--vocab-size", 300, "--with-model", weights="model.bin")


@pytest.mark.parametrize(
    "make",
    [lambda: TranslationTokenizer(on_sample("suffix")), separate, on_sample],
    ids=["other-tokens", "separate", "other-framing"],
)
def test_save_is_refused_and_save_pretrained_never_is(here, make):
    before = files_in(here / "m")
    with pytest.raises(MtvocabError, match=r"holds a model.*save_pretrained"):
        make().save("m")
    assert files_in(here / "m") == before
    with pytest.warns(MtvocabWarning, match="holds a model"):
        make().save_pretrained("m")
    assert TranslationTokenizer.load("m").vocab == make().vocab


def test_a_checkpoint_of_the_stock_class_keeps_its_two_vocabularies(here):
    separate().save("two")
    tiny_model(MarianConfig, **separate().model_config()).save_pretrained("stock")
    AutoTokenizer.from_pretrained("two").save_pretrained("stock")
    for other in (on_sample(), TranslationTokenizer(separate().source, on_sample())):
        with pytest.raises(MtvocabError, match="holds a model"):
            other.save("stock")
    separate().save("stock")


def test_a_model_that_was_just_saved_for_the_new_tokenizer_is_left_in_peace():
    new = TranslationTokenizer(JointBPETokenizer.load("same").shrink(vocab_size=300, verbose=False))
    tiny_model(MarianConfig, **new.model_config()).save_pretrained("m")
    with warnings.catch_warnings(action="error"):
        new.save("m")


def test_a_tokenizer_json_hides_the_files_of_opus_mt(here):
    shutil.copytree(shared("opus-mt-fr-en"), "opus", copy_function=shutil.copyfile)
    (here / "opus").chmod(0o755)
    write(here / "opus" / "pytorch_model.bin", "weights")
    with pytest.raises(MtvocabError, match=r"holds a model \(pytorch_model.bin\)"):
        on_sample().save("opus")


@pytest.mark.parametrize(
    ("toolkit", "weights"),
    [("eole", "model.00.safetensors"), ("marian", "model.npz"), ("fairseq", "checkpoint_best.pt")],
)
@pytest.mark.external
def test_an_export_beside_the_model_that_was_trained_on_it(here, toolkit, weights):
    export_tokenizer(on_sample(), "run", toolkit)
    write(here / "run" / weights, "weights")
    (here / "same" / "token_counts.parquet").unlink()  # other frequencies are no other IDs
    for name in ("same", "other"):
        refused = is_refused("export", name, "--to", toolkit, out="run", weights=weights)
        assert refused == (name == "other")


def test_a_single_file_beside_weights(here):
    write(here / "m" / "vocab.json", json.dumps({"a": 0, "b": 1}))
    with pytest.raises(MtvocabError, match=r"the new vocab\.json does not give"):
        on_sample().save("m/vocab.json")
