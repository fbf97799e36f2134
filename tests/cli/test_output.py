"""Output is checked before the work, and only ever replaces regular files."""

import os
import signal
import subprocess
import sys

import pytest

from mtvocab import MtvocabError
from support import SAMPLE_ARGS, cli, files_in, on_sample, succeed, write


@pytest.mark.parametrize("command", ["train", "count"])
@pytest.mark.parametrize("out", ["file/below", "loop", "x" * 300, "fifo", "link-to-fifo"])
def test_unwritable_output_is_found_before_any_text_is_read(tmp_path, command, out):
    bad_text = write(tmp_path / "file", b"\xff")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link-to-fifo").symlink_to("fifo")
    result = cli(command, "--src", bad_text, "--out", tmp_path / out, "--overwrite")
    assert result.status == 1
    assert result.err.startswith(f"error: {tmp_path / out}: ")
    assert (tmp_path / "fifo").is_fifo()


@pytest.mark.parametrize(
    ("command", "out", "message"), [("train", "file", "is a file"), ("count", ".", "is a folder")]
)
def test_output_of_the_other_kind_is_found_before_too(tmp_path, command, out, message):
    bad_text = write(tmp_path / "file", b"\xff")
    assert message in cli(command, "--src", bad_text, "--out", tmp_path / out, "--overwrite").err


def test_saving_replaces_no_special_file_inside_a_folder(tmp_path):
    os.mkfifo(tmp_path / "tokenizer.json")
    with pytest.raises(MtvocabError, match="is a pipe"):
        on_sample().save(tmp_path)
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]


def test_a_link_to_a_new_folder_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("run")
    on_sample().save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and "tokenizer.json" in files_in(tmp_path / "run")


@pytest.mark.parametrize("content", [b"Gr\xfc\xdfe\n", b"", b" \n"])
def test_bad_held_out_text_leaves_the_output_as_it_was(tmp_path, content):
    out = tmp_path / "out"
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 300, "--out", out)
    before, val = files_in(out), write(tmp_path / "val.de", content)
    result = cli("train", *SAMPLE_ARGS, "--val-src", val, "--out", out, "--overwrite")
    assert (result.status, result.out, files_in(out)) == (1, "", before)
    assert "val.de" in result.err


def test_an_import_is_not_saved_without_its_original_ids(tmp_path):
    words = write(tmp_path / "words.vocab", "Hund\t3\nKatze\t2\n")
    alone = cli("import", words, "--out", tmp_path / "t.json")
    assert (alone.status, "would lose original_ids" in alone.err) == (1, True)
    assert "original_ids" in succeed("import", words, "--out", tmp_path / "t").out


@pytest.mark.parametrize(
    ("command", "closed", "status", "message"),
    [
        ("encode", 0, 1, b"error: stdin: is closed"),
        ("decode", 1, 1, b"error: stdout is closed"),
        ("stats", 2, 0, b""),
    ],
)
def test_a_closed_stream_is_no_traceback(tmp_path, command, closed, status, message):
    on_sample().save(tmp_path)
    arguments = ["-", "--json"] if command == "stats" else []
    done = subprocess.run(
        [sys.executable, "-m", "mtvocab", command, tmp_path, *arguments],
        input="🦊".encode(),
        capture_output=True,
        preexec_fn=lambda: os.close(closed),
    )
    assert (done.returncode, done.stderr[: len(message)]) == (status, message)
    assert b"Traceback" not in done.stderr and b"warning" not in done.stdout


def counting(tmp_path, stop, disposition):
    """Signal a process that has spilled counts to disk, and is still reading."""
    code = (
        "from mtvocab.training import counting; counting.MAX_WORDS_IN_MEMORY = 1;"
        "from mtvocab.corpus import lines; lines.BLOCK_BYTES = 20_000;"
        "from mtvocab.cli.main import run; run()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, "count", "-", "--out", tmp_path / "out"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        # When the tests run as a background job, their children inherit ignored signals.
        preexec_fn=lambda: signal.signal(stop, disposition),
    ) as process:
        while not any(tmp_path.iterdir()):
            process.stdin.write(b"more than a pipe holds\n" * 4000)
        process.send_signal(stop)
        message = process.communicate(timeout=60)[1]
    return process.returncode, message, [path.name for path in tmp_path.iterdir()]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_nothing(tmp_path, stop):
    assert counting(tmp_path, stop, signal.SIG_DFL) == (130, b"interrupted\n", [])


def test_nohup_is_honoured(tmp_path):
    assert counting(tmp_path, signal.SIGHUP, signal.SIG_IGN) == (0, b"", ["out"])
