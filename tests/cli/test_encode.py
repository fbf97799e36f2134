import select
import subprocess
import sys

import pytest
from transformers import AutoTokenizer

from support import bare, cli, download, on_sample, sample, separate, shared, succeed, write
from toolkit_support import processor, sentencepiece_model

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


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("side", ["src", "tgt"])
def test_opus_mt_is_run_by_its_own_library(side):
    assert_run_by_transformers(shared("opus-mt-fr-en"), side)


@pytest.mark.external
@pytest.mark.parametrize("name", ["google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_name_on_the_hub_is_run_by_its_own_library(name):
    download(name)
    assert_run_by_transformers(name, "src")


def assert_run_by_transformers(place, side):
    stock, lines = AutoTokenizer.from_pretrained(place), [*sample("en")[:30], "", "Ça va, 2018 🦊"]
    keyword = "text" if side == "src" else "text_target"
    rows = stock(**{keyword: lines}, add_special_tokens=False)["input_ids"]
    ids = succeed("encode", place, "--side", side, stdin="\n".join(lines)).out
    assert [list(map(int, row.split())) for row in ids.splitlines()] == rows
    texts = [stock.decode(row, skip_special_tokens=True) for row in rows]
    padded = ids.replace("\n", " -100\n")
    assert succeed("decode", place, "--side", side, stdin=padded).out.splitlines() == texts
    refused = cli("encode", place, "--dropout", 0.1, stdin="a")
    assert (refused.status, "`mtvocab import` converts it" in refused.err) == (1, True)


def test_a_lone_sentencepiece_model_is_run_by_sentencepiece(tmp_path):
    model, lines = write(tmp_path / "sp.model", sentencepiece_model()), sample("de", "val")
    theirs = processor(model.read_bytes())
    pieces = succeed("encode", model, "--pieces", stdin="\n".join(lines)).out
    rows = theirs.encode(lines)
    assert [row.split() for row in pieces.splitlines()] == list(map(theirs.id_to_piece, rows))
    assert succeed("decode", model, "--pieces", stdin=pieces).out.splitlines() == theirs.decode(
        rows
    )
