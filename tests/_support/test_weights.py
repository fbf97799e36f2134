"""Other IDs beside a model's weights get a warning."""

import json
import shutil
import warnings

import pytest
from transformers import MarianConfig

from mtvocab import JointBPETokenizer, MtvocabWarning, TranslationTokenizer, export_tokenizer
from support import SAMPLE_ARGS, on_sample, separate, shared, succeed, tiny_model, write

WARNING = "holds a model (model.safetensors)"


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
    on_sample().save("same")
    on_sample("suffix").save("other")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "warns"),
    [
        (("train", *SAMPLE_ARGS, "--vocab-size", 800, "--lowercase"), True),
        (("sweep", *SAMPLE_ARGS, "--sizes", 300, "--vocab-size", 300), True),
        (("import", "other"), True),
        (("shrink", "m", "--vocab-size", 300), True),
        (("shrink", "same", "--vocab-size", 300), True),
        (("train", *SAMPLE_ARGS, "--vocab-size", 800), False),
        (("import", "same"), False),
        (("extend", "same", "--language-tags", "<2fr>"), False),
        (("export", "m", "--to", "eole"), False),
        (("shrink", "m", "--vocab-size", 300, "--with-model"), False),
    ],
)
def test_a_command_warns_unless_the_ids_stay_or_the_model_follows(arguments, warns):
    assert succeed(*arguments, "--out", "m", "--overwrite").err.count(WARNING) == warns


def test_a_command_warns_where_it_cannot_know_the_models_ids(here):
    (here / "m" / "tokenizer.json").unlink()
    assert WARNING in succeed("import", "other", "--out", "m", "--overwrite").err


def test_a_new_tokenizer_does_not_fit_for_having_as_many_tokens_as_there_are_rows(here):
    write(here / "m" / "config.json", '{"vocab_size": 808}')  # the model has spare rows
    arguments = ("train", *SAMPLE_ARGS, "--vocab-size", 808, "--lowercase")
    assert WARNING in succeed(*arguments, "--out", "m", "--overwrite").err


def test_weights_that_are_not_rewritten_get_the_warning(here):
    write(here / "m" / "model.bin", "converted from the old model")
    arguments = ("shrink", "m", "--vocab-size", 300, "--with-model")
    assert "holds a model (model.bin)" in succeed(*arguments, "--out", "m", "--overwrite").err


def test_saving_from_python_warns_too(here):
    with pytest.warns(MtvocabWarning, match="holds a model"):
        on_sample("suffix").save("m")
    with pytest.warns(MtvocabWarning, match="target/tokenizer.json does not keep"):
        TranslationTokenizer(on_sample("suffix"), separate().target).save("m")
    with pytest.warns(MtvocabWarning, match="target/tokenizer.json does not keep"):
        on_sample("suffix").save("m")


def test_a_model_that_was_just_saved_for_the_new_tokenizer_is_left_in_peace():
    new = TranslationTokenizer(JointBPETokenizer.load("same").shrink(vocab_size=300, verbose=False))
    tiny_model(MarianConfig, **new.model_config()).save_pretrained("m")
    with warnings.catch_warnings(action="error"):
        new.save_pretrained("m")


def test_a_tokenizer_json_hides_the_files_of_opus_mt(here):
    shutil.copytree(shared("opus-mt-fr-en"), "opus", copy_function=shutil.copyfile)
    (here / "opus").chmod(0o755)
    write(here / "opus" / "pytorch_model.bin", "weights")
    with pytest.warns(MtvocabWarning, match=r"holds a model \(pytorch_model.bin\)"):
        on_sample().save("opus")


@pytest.mark.parametrize(
    ("toolkit", "weights"),
    [("eole", "model.00.safetensors"), ("marian", "model.npz"), ("fairseq", "checkpoint_best.pt")],
)
def test_an_export_beside_the_model_that_was_trained_on_it(here, toolkit, weights):
    export_tokenizer(on_sample(), "run", toolkit)
    write(here / "run" / weights, "weights")
    (here / "same" / "token_counts.parquet").unlink()  # other frequencies are no other IDs
    for name in ("same", "other"):
        printed = succeed("export", name, "--to", toolkit, "--out", "run", "--overwrite").err
        assert (f"holds a model ({weights})" in printed) == (name == "other")


def test_a_single_file_beside_weights(here):
    write(here / "m" / "vocab.json", json.dumps({"a": 0, "b": 1}))
    with pytest.warns(MtvocabWarning, match="the new vocab.json does not keep"):
        on_sample().save("m/vocab.json")
