import select
import subprocess
import sys

import pytest

from support import bare, cli, on_sample, sample, separate, succeed, write

LINES = ["Ein Hund läuft.", "", "type <eos> 🦊", "eins\u2028zwei\rdrei", ""]
DECODED = "Ein Hund läuft.\n\ntype <eos> 🦊\neins\u2028zwei drei\n\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    on_sample("bytes-tags").save(path := tmp_path_factory.mktemp("tok"))
    return path


def test_line_for_line(folder):
    tok, text = on_sample("bytes-tags"), "\ufeff" + "\r\n".join(LINES) + "\r\n"
    ids = succeed("encode", folder, stdin=text).out
    assert ids == "".join(" ".join(map(str, row)) + "\n" for row in bare(tok, LINES))
    pieces = succeed("encode", folder, "--pieces", stdin=text).out
    assert pieces == "".join(" ".join(tok.tokenize(line)) + "\n" for line in LINES)
    assert succeed("decode", folder, stdin=ids).out == DECODED
    assert succeed("decode", "--pieces", folder, stdin=pieces).out == DECODED
    assert succeed("encode", folder).out == succeed("decode", folder).out == ""


def test_a_decoded_line_feed_shifts_no_line(folder):
    assert succeed("decode", folder, "--pieces", stdin="a <0x0A> b <eos>").out == "a b\n"


def test_each_side_of_separate_vocabularies(tmp_path):
    separate().save(tmp_path)
    line = sample("en")[0]
    ids = succeed("encode", tmp_path, "--side", "tgt", stdin=line)
    assert (list(map(int, ids.out.split())), ids.err) == (bare(separate().target, line), "")
    decoded = succeed("decode", tmp_path, stdin=ids.out + "-100")
    assert (decoded.out, decoded.err) == (line + "\n\n", "")


@pytest.mark.parametrize("id_", [800, 99999])
def test_an_id_past_the_vocabulary_is_an_error_with_its_line(folder, id_):
    result = cli("decode", folder, stdin=f"5 799\n5 {id_} 6\n")
    assert result.status == 1
    assert f"stdin:2: '{id_}' is not a token ID, from 0 to 799" in result.err


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [
        ([], "5 6\n7 ▁Hund\n", "stdin:2: '▁Hund' is not a token ID"),
        ([], "-1", "stdin:1: '-1' is not a token ID"),
        (["--pieces"], "nonsense", "stdin:1: 'nonsense' is not a piece"),
    ],
)
def test_bad_input_to_decode(folder, flags, stdin, message):
    result = cli("decode", folder, *flags, stdin=stdin)
    assert result.status == 1
    assert message in result.err


def test_a_closed_pipe_is_quiet(folder, tmp_path):
    text = write(tmp_path / "text", "Ein Hund läuft.\n" * 200_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with text.open() as stdin:
        command = [sys.executable, "-m", "mtvocab", "encode", folder]
        with subprocess.Popen(command, stdin=stdin, **pipes) as process:
            assert process.stdout.readline()
            process.stdout.close()
            assert process.stderr.read() == b""


def test_seeded_dropout(folder):
    text = "\n".join(sample("de", "val")) + "\n"
    one, same, other = (
        succeed("encode", folder, "--dropout", 0.3, "--seed", seed, stdin=text).out
        for seed in (1, 1, 2)
    )
    assert one == same != other != succeed("encode", folder, stdin=text).out
    assert succeed("decode", folder, stdin=one).out == text
    assert cli("encode", folder, "--seed", 1).status == 2


@pytest.mark.parametrize(
    ("command", "lines"), [("encode", [b"Ein Hund", b""]), ("decode", [b"300 301", b"", b"x"])]
)
def test_a_co_process_answers_each_line(folder, command, lines):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "mtvocab", command, folder], **pipes) as process:
        for line in lines:
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0]
            expected = cli(command, folder, stdin=line + b"\n")
            assert process.stdout.readline().decode() == expected.out
        if expected.status:  # it ends at once, although its input is still open
            assert (process.wait(60), process.stderr.read().count(b"\n")) == (1, 1)
