import gc
import itertools
import json
import re
import shutil
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning, TranslationTokenizer
from mtvocab.core.folder import save, vocabulary_digest
from support import bare, files_in, on_sample, sample, separate, succeed, trained, write

FIXTURES = Path(__file__).parents[1] / "saved"
OURS = {"tokenizer.json", "tokenizer_config.json", "token_counts.parquet", "config.json"}


@pytest.fixture
def saved(tmp_path):
    on_sample().save(tmp_path / "tok")
    return tmp_path / "tok"


@pytest.mark.parametrize(
    ("name", "written"),
    [("a", OURS), ("a/tokenizer.json", OURS), ("a/other.json", {"other.json"})],
)
def test_what_each_kind_of_path_writes(tmp_path, name, written):
    tok = on_sample("bytes-tags")
    tok.save(str(tmp_path / "new" / name))
    assert files_in(tmp_path / "new" / "a").keys() == written
    loaded = JointBPETokenizer.load(tmp_path / "new" / name)
    assert loaded.encode("<2de> Hund 🦊 <eos>") == tok.encode("<2de> Hund 🦊 <eos>")
    assert loaded.decode(tok.encode("<2de> Hund 🦊")) == "Hund 🦊"


def test_files_depend_neither_on_earlier_calls_nor_on_reloading(saved, tmp_path):
    tok = JointBPETokenizer.load(saved)
    tok(["a", "b c"], padding=True, truncation=True, max_length=3)
    tok.save(tmp_path / "again")
    assert files_in(tmp_path / "again") == files_in(saved)


def test_saving_replaces_only_our_files(saved):
    write(saved / "config.json", '{"model_type": "marian"}')
    write(saved / "notes.txt", "mine")
    before = files_in(saved)
    separate().save(saved)
    write(saved / "target" / "notes.txt", "also mine")
    on_sample().save(saved)
    assert files_in(saved) == before | {"target/notes.txt": b"also mine"}


def test_saving_never_replaces_a_folder(tmp_path):
    (tmp_path / "tokenizer.json").mkdir()
    with pytest.raises(MtvocabError, match="is a folder"):
        on_sample().save(tmp_path)
    assert files_in(tmp_path) == {}


@pytest.mark.parametrize("failing_call", range(1, 8))
def test_an_interrupted_save_leaves_the_old_files(saved, monkeypatch, failing_call):
    before, calls, replace = files_in(saved), iter(range(1, 99)), Path.replace

    def interrupted(path, target):
        if next(calls) == failing_call:
            raise KeyboardInterrupt
        return replace(path, target)

    pair = separate()
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pair.save(saved)
    assert files_in(saved) == before


@pytest.mark.parametrize("renames", range(5))
def test_load_names_the_backup_of_a_killed_save(saved, tmp_path, monkeypatch, renames):
    before, calls, replace = files_in(saved), itertools.count(), Path.replace
    killed = tmp_path / "killed"

    def copied_midway(path, target):  # the copy is what a kill would leave
        if next(calls) == renames:
            shutil.copytree(saved, killed)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", copied_midway)
    save(on_sample("suffix")._data(), saved, beside={"weights": b"new"})
    with warnings.catch_warnings(action="error"), pytest.raises(Exception, match="cut short") as e:
        JointBPETokenizer.load(killed)
    assert e.type is (MtvocabError if renames in (1, 2) else MtvocabWarning)
    backup = Path(re.search("are in (.+): copy", str(e.value))[1])
    assert files_in(backup) == before
    assert not list(saved.glob(".*"))


def edit_record(folder, **changes):
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["mtvocab"] |= changes
    write(folder / "tokenizer_config.json", json.dumps(config))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda f: write(f / "tokenizer.json", '{"model": {"vo'), "damaged"),
        (lambda f: write(f / "tokenizer.json", '{"model": {}}'), "damaged"),
        (lambda f: write(f / "tokenizer_config.json", "[]"), "damaged"),
        (lambda f: write(f / "token_counts.parquet", "PAR1"), "damaged"),
        (lambda f: edit_record(f, settings={"vocab_size": "many"}), "damaged"),
        (lambda f: edit_record(f, target_digest="0"), "target/ is missing"),
        (lambda f: on_sample("raw").backend_tokenizer.save(f"{f}/tokenizer.json"), "damaged"),
        (lambda f: edit_record(f, format_version=99, settings="new"), "newer mtvocab"),
        (lambda f: (f / "tokenizer.json").unlink(), "no such file"),
    ],
)
def test_load_says_what_is_wrong(saved, harm, message):
    harm(saved)
    with pytest.raises(MtvocabError, match=message):
        JointBPETokenizer.load(saved)


def test_load_never_needs_the_summary(saved):
    write(saved / "config.json", "not even JSON")
    assert JointBPETokenizer.load(saved).merges == on_sample().merges


def test_a_target_from_another_save_is_refused(tmp_path):
    separate().save(tmp_path)
    shutil.rmtree(tmp_path / "target")
    on_sample().save(tmp_path / "target")
    with pytest.raises(MtvocabError, match="not saved with this source"):
        TranslationTokenizer.load(tmp_path)


def test_separate_vocabularies_never_pass_for_one(tmp_path):
    separate().save(tmp_path)
    with pytest.raises(MtvocabError, match=r"TranslationTokenizer\.load"):
        JointBPETokenizer.load(tmp_path)
    with pytest.raises(MtvocabError, match="two vocabularies"):
        separate().save(tmp_path / "alone.json")
    target = JointBPETokenizer.load(tmp_path / "target")
    assert bare(target, sample("en")) == bare(separate().target, sample("en"))


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("v*/*/")), ids=lambda path: path.name)
def test_folders_of_every_format_version_open_whole(folder):
    expected = json.loads((folder.parent / "expected.json").read_text())[folder.name]
    pair = TranslationTokenizer.load(folder)
    assert {
        "batch": dict(pair("<2en> Ein Hund läuft.", text_target="A dog runs.")),
        "min_frequency": pair.target.min_frequency,
        "original_ids": pair.original_ids,
        "tokens_counted": sum(int(n.sum()) for n in pair._data().target.token_counts.values()),
    } == expected


def test_frequencies_of_a_smaller_vocabulary_are_noticed(saved, tmp_path):
    """As a kill between two renames leaves them."""
    trained(sample("de") + sample("en"), 700).save(tmp_path / "smaller")
    shutil.copy(tmp_path / "smaller" / "token_counts.parquet", saved)
    with pytest.raises(MtvocabError, match="counts another vocabulary"):
        JointBPETokenizer.load(saved)


def test_the_digest_of_a_backend_is_the_saved_one(saved):
    record = json.loads((saved / "tokenizer_config.json").read_text())["mtvocab"]
    loaded = JointBPETokenizer.load(saved).backend_tokenizer
    assert vocabulary_digest(loaded) == record["vocabulary_digest"]
    assert vocabulary_digest(on_sample("suffix").backend_tokenizer) != record["vocabulary_digest"]


def test_loading_and_a_command_leave_the_garbage_collector_alone(saved, monkeypatch):
    for name in ("disable", "enable", "freeze"):
        monkeypatch.setattr(gc, name, lambda name=name: pytest.fail(f"gc.{name} was called"))
    assert len(JointBPETokenizer.load(saved)) == 800
    assert succeed("encode", saved, stdin="Hund").out


@pytest.mark.parametrize(
    ("make", "lost"),
    [
        (lambda: TranslationTokenizer(on_sample("bytes-tags"), tgt_lang="de"), "tgt_lang"),
        (lambda: TranslationTokenizer(on_sample(), model_max_length=9), "model_max_length"),
        (lambda: on_sample().shrink(["Ein Hund"], verbose=False, only_used=True), "original_ids"),
    ],
)
def test_a_single_file_is_refused_where_something_would_be_lost(tmp_path, make, lost):
    with pytest.raises(MtvocabError, match=f"would lose {lost}"):
        make().save(tmp_path / "one.json")
    assert files_in(tmp_path) == {}


def test_an_extension_of_a_folder_loses_nothing_in_a_single_file(saved, tmp_path):
    succeed("extend", saved, "--symbols", "<b>", "--out", tmp_path / "one.json")
    assert len(JointBPETokenizer.load(tmp_path / "one.json")) == 801


def test_an_old_chat_template_does_not_pass_to_a_new_tokenizer(saved):
    (saved / "additional_chat_templates").mkdir()
    for name in ("chat_template.jinja", "additional_chat_templates/tools.jinja"):
        write(saved / name, "{{ messages }}")
    on_sample("suffix").save(saved)
    assert AutoTokenizer.from_pretrained(saved).chat_template is None
    assert JointBPETokenizer.load(saved).chat_template is None


def test_no_path_and_no_name_of_a_file_is_saved(tmp_path):
    (tmp_path / "private").mkdir()
    text = write(tmp_path / "private" / "client.de", "\n".join(sample("de")))
    flags = "--src", text, "--weights", f"{text}=3"
    succeed("train", *flags, "--vocab-size", 300, "--out", tmp_path / "out" / "a")
    succeed("extend", tmp_path / "out" / "a", *flags, "--add", 5, "--out", tmp_path / "out" / "b")
    succeed("shrink", tmp_path / "out" / "b", text, "--out", tmp_path / "out" / "c", "--only-used")
    saved = b"".join(files_in(tmp_path / "out").values())
    assert b"corpus_weights" in saved
    assert not re.search(rb"private|client", saved)


def test_of_several_writers_one_wins_whole(tmp_path):
    """Each thread takes the lock as another process would. Without it, renames interleave."""
    pairs = [TranslationTokenizer(on_sample()), TranslationTokenizer(on_sample("raw")), separate()]
    wholes = []
    for number, pair in enumerate(pairs):
        pair.save(tmp_path / f"alone-{number}")
        wholes.append(files_in(tmp_path / f"alone-{number}"))
    replace = Path.replace

    def slowly(path, target):
        time.sleep(0.01)
        return replace(path, target)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(pairs)) as pool:
        patch.setattr(Path, "replace", slowly)
        for _ in range(3):
            list(pool.map(lambda pair: pair.save(tmp_path / "shared"), pairs))
            assert files_in(tmp_path / "shared") in wholes
