"""No output replaces what was read, or what another run wrote meanwhile."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    export_eole,
    export_tokenizer,
)
from mtvocab._support import output
from mtvocab.cli.main import COMMANDS, command_named, main
from support import (
    SAMPLE,
    SAMPLE_ARGS,
    cli,
    files_in,
    on_sample,
    sample,
    separate,
    succeed,
    write,
)

REFUSED = "is read as input"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    on_sample().save("tok")
    (tmp_path / "d").mkdir()
    shutil.copy(SAMPLE / "val.de", "d/valid.src")
    shutil.copy(SAMPLE / "val.en", "d/valid.tgt")
    return tmp_path


def save_stock(folder):
    """A checkpoint's tokenizer with Bart's special tokens, in Bart's order."""
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>"}
    trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=[*specials.values()])
    backend.train_from_iterator(sample("de"), trainer)
    named = {f"{role}_token": token for role, token in specials.items()}
    PreTrainedTokenizerFast(tokenizer_object=backend, **named).save_pretrained(folder)


def assert_refused(here, *arguments, message=REFUSED):
    before = files_in(here)
    result = cli(*arguments, "--overwrite")
    assert (result.status, message in result.err) == (1, True), result.err
    assert files_in(here) == before


SPELLINGS = ["d/valid.src", "tok/../d/valid.src", "link", "hard-link", "linked/valid.src"]


@pytest.mark.parametrize("command", [["count"], ["report", "tok"]])
@pytest.mark.parametrize(
    ("text", "out"),
    [
        *(("d/valid.src", spelling) for spelling in SPELLINGS),
        *((spelling, "d/valid.src") for spelling in [*SPELLINGS[1:], "d/*", "~/d/valid.src"]),
    ],
)
def test_text_is_safe_under_any_spelling(here, monkeypatch, command, text, out):
    monkeypatch.setenv("HOME", str(here))
    write(here / "d" / "valid.src", b"\xff")  # so the refusal comes before the work
    (here / "link").symlink_to("d/valid.src")
    (here / "hard-link").hardlink_to("d/valid.src")
    (here / "linked").symlink_to("d")
    assert_refused(here, *command, text, "--out", out)


def test_the_refusal_does_not_advise_overwriting():
    assert "--overwrite" not in cli("count", "d/valid.src", "--out", "d/valid.src").err


@pytest.mark.parametrize(
    "arguments",
    [
        ("count", "d/valid.src", "--out", "absent/../d/valid.src"),
        ("count", "d/valid.tgt", "--out", "absent/../d/valid.src"),
        ("train", *SAMPLE_ARGS, "--out", "absent/../tok"),
    ],
)
def test_a_detour_through_a_missing_folder_hides_nothing(here, arguments):
    assert_refused(here, *arguments, message="leads through a folder that does not exist")


def test_the_file_behind_stdin_is_input_too(here, monkeypatch, capsys):
    with (here / "d" / "valid.src").open() as text:
        monkeypatch.setattr(sys, "stdin", text)
        assert main(["count", "-", "--out", "d/valid.src", "--overwrite"]) == 1
    assert f"{REFUSED} (as stdin)" in capsys.readouterr().err


@pytest.fixture
def inputs(here):
    write(here / "pairs.json", '[{"src": "Ein Hund läuft.", "tgt": "A dog runs."}]')
    write(here / "job.yaml", "files: d/valid.src\n")
    write(here / "words.vocab", "Hund\t3\nHund\t2\n")
    on_sample().save("alone.json")
    separate().save("pair")
    save_stock("bart")
    shutil.copy("bart/tokenizer.json", "bart.json")


# For each command that writes: its arguments, and an output that would destroy what they name.
COLLISIONS = {
    "train": ("--dataset pairs.json", "pairs.json"),
    "count": ("d/valid.src", "d/valid.src"),
    "extend": ("tok --dataset pairs.json --add 5", "pairs.json"),
    "shrink": ("tok --dataset pairs.json", "pairs.json"),
    "report": ("tok d/valid.src", "d/valid.src"),
    "sweep": ("--dataset pairs.json --sizes 100 --vocab-size 100", "pairs.json"),
    "export": ("tok --to eole --val-corpus d/valid.src,d/valid.tgt", "d"),
    "import": ("bart", "bart"),
    "check": ("words.vocab --fix", "words.vocab"),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_keeps_what_it_reads(here, inputs, command):
    assert ("out" in command_named(command).model_fields) == (command in COLLISIONS)
    if command in COLLISIONS:
        arguments, out = COLLISIONS[command]
        (link := here / f"link-{Path(out).name}").symlink_to(out)
        for spelling in (out, f"tok/../{out}", link):
            assert_refused(here, command, *arguments.split(), "--out", spelling)


@pytest.mark.parametrize(
    "arguments",
    [
        "train --src d/valid.src --val-pairs pairs.json --out pairs.json",
        "count --config job.yaml --out job.yaml",
        "report tok d/valid.src --out tok/tokenizer.json",
        "report tok d/valid.src --out tok/token_counts.parquet",
        "report tok d/valid.src --out tok/config.json",
        "report alone.json d/valid.src --out alone.json",
        "shrink tok --vocab-size 300 --out tok/tokenizer_config.json",
        "shrink pair/target --vocab-size 300 --out pair/target/tokenizer_config.json",
        "import bart --out bart/tokenizer.json",
        "import bart/tokenizer.json --out bart",
        "import bart --out bart/tokenizer_config.json",
        "import bart.json --out bart.json",
    ],
)
def test_every_kind_of_input_is_kept(here, inputs, arguments):
    assert_refused(here, *arguments.split())


def test_a_saved_dataset_is_input_too(here):
    from datasets import Dataset

    Dataset.from_dict({"src": ["Ein Hund"], "tgt": ["A dog"]}).save_to_disk("set")
    assert_refused(here, "count", "--dataset", "set", "--out", next(here.glob("set/*.arrow")))


@pytest.mark.parametrize("export", [export_eole, export_tokenizer])
def test_exports_from_python_keep_what_they_read(here, export):
    before, pair = files_in(here), (here / "d" / "valid.src", here / "d" / "valid.tgt")
    with pytest.raises(MtvocabError, match=REFUSED):
        export(on_sample(), "d", val_corpus=[pair])
    assert files_in(here) == before
    export(on_sample(), "d", corpus=[pair])
    assert before.items() < files_in(here).items()


@pytest.mark.parametrize(
    ("read", "out"),
    [("tok", "tok"), ("tok/tokenizer.json", "tok/../tok"), ("alone.json", "alone.json")],
)
def test_our_own_tokenizer_is_edited_in_place(read, out):
    on_sample().save("alone.json")
    succeed("extend", read, "--language-tags", "<2fr>", "--out", out, "--overwrite")
    assert JointBPETokenizer.load(read).token_to_id["<2fr>"] == 800


@pytest.mark.parametrize(
    "arguments",
    [
        "report tok d/valid.src --out tok/report.html",
        "shrink tok --vocab-size 300 --out tok/small",
        "train --src d/valid.src --vocab-size 100 --out d",
        "import bart --out bart/ours",
        "export tok --to eole --out tok --val-corpus d/valid.src,d/valid.tgt",
        "export tok --to marian --out d",
    ],
)
def test_output_beside_the_input_can_be_written_again(monkeypatch, arguments):
    monkeypatch.setattr("mtvocab.analysis.report._plots", lambda _: [])  # they take a second
    save_stock("bart")
    for _ in range(2):
        succeed(*arguments.split(), "--overwrite")


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("command", "out", "theirs"),
    [
        ("train", "new", "new/tokenizer.json"),
        ("train", "empty", "empty/notes.txt"),
        ("train", "empty/tokenizer.json", "empty/tokenizer.json"),
        ("train", "new.json", "new.json"),
        ("count", "new.parquet", "new.parquet"),
    ],
)
def test_the_slower_of_two_runs_fails_when_it_saves(
    here, monkeypatch, command, out, theirs, overwrite
):
    def claim_and_be_overtaken(*arguments, **options):
        output.claim_output(*arguments, **options)
        (here / theirs).parent.mkdir(exist_ok=True)
        write(here / theirs, "the faster run's")
        before.update(files_in(here))

    before = {}
    (here / "empty").mkdir()
    monkeypatch.setattr("mtvocab.cli.command.claim_output", claim_and_be_overtaken)
    result = cli(command, "--src", "d/valid.src", "--out", out, *["--overwrite"] * overwrite)
    assert (result.status == 0, files_in(here) != before) == (overwrite, overwrite)
    assert overwrite or "something else wrote it" in result.err
    assert not [name for _, folders, _ in os.walk(here) for name in folders if name[0] == "."]
