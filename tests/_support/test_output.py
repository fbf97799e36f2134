import os
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab._support import output
from mtvocab._support.output import scratch_folder, write_files
from support import files_in, write

LARGE = 16 << 20


@pytest.mark.parametrize("exists", [False, True])
def test_a_path_is_moved_from_scratch_and_else_copied_but_never_read_whole(tmp_path, exists):
    out, source = tmp_path / "runs" / "out", write(tmp_path / "source", bytes(LARGE))
    if exists:
        out.mkdir(parents=True)
    with scratch_folder(out) as scratch:
        inode = write(scratch / "made", bytes(LARGE)).stat().st_ino
        tracemalloc.start()
        write_files(out, {"moved": scratch / "made", "below/copied": source})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < LARGE / 4
    assert (out / "moved").stat().st_ino == inode
    assert not (out / "below" / "copied").samefile(source)
    assert files_in(tmp_path) == dict.fromkeys(
        ["source", "runs/out/moved", "runs/out/below/copied"], bytes(LARGE)
    )


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_failure_puts_back_the_very_same_files(tmp_path, monkeypatch, hard_links):
    inodes = {name: write(tmp_path / name, "old").stat().st_ino for name in ("a", "gone", "z")}
    replace = Path.replace

    def failing(path, target):
        if path.read_bytes() == b"last":
            raise OSError(5, "Input/output error")
        return replace(path, target)

    def unsupported(*_, **__):
        raise OSError(1, "Operation not permitted")

    monkeypatch.setattr(Path, "replace", failing)
    if not hard_links:
        monkeypatch.setattr(os, "link", unsupported)
    with pytest.raises(MtvocabError, match="Input/output error"):
        write_files(tmp_path, {"a": b"new", "added": b"new", "gone": None, "z": b"last"})
    assert {path.name: path.stat().st_ino for path in tmp_path.iterdir()} == inodes
    write_files(tmp_path, {"a": b"new", "gone": None})
    assert files_in(tmp_path) == {"a": b"new", "z": b"old"}


def test_no_room_is_an_error_and_old_files_need_none(tmp_path):
    before = {"weights": write(tmp_path / "weights", bytes(LARGE)).read_bytes()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGE // 2, limits[1]))
    try:
        with pytest.raises(MtvocabError, match="cannot be written"):
            write_files(tmp_path, {"small": b"new", "weights": bytes(LARGE)})
        with pytest.raises(MtvocabError, match="cannot be written"), scratch_folder(tmp_path) as s:
            write(s / "weights", bytes(LARGE))
        assert files_in(tmp_path) == before
        write_files(tmp_path, {"weights": b"small"})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(tmp_path) == {"weights": b"small"}


def test_a_private_file_stays_private(tmp_path):
    for name in ("alone", "in-folder"):
        (tmp_path / name).touch(0o600)
    output.write_file(tmp_path / "alone", b"new")
    output.write_files(tmp_path, {"in-folder": b"new"})
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]


_STAGES_A_MODEL = """
import pathlib, sys
from mtvocab._support.output import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "model.safetensors").write_text("weights")
    print(flush=True)
    sys.stdin.read()
"""


def test_the_next_run_removes_what_a_killed_one_left_and_spares_a_live_one(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _STAGES_A_MODEL, tmp_path], **pipes) as other:
        other.stdout.readline()
        output.write_files(tmp_path, {"a": b"1"})
        assert list(tmp_path.rglob("model.safetensors"))
        other.kill()
    output.claim_output(tmp_path, folder=True, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_what_another_machine_left_is_named(tmp_path):
    (left := tmp_path / ".mtvocab-scratch-x" / "work").mkdir(parents=True)
    (left.parent / "host").write_text("elsewhere")
    with pytest.warns(MtvocabWarning, match=r"mtvocab-scratch-x: .* delete this folder"):
        output.write_files(tmp_path, {"a": b"1"})
    assert left.exists()
