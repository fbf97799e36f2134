"""Against real EOLE, in its own environment."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mtvocab import (
    MtvocabError,
    TranslationTokenizer,
    Vocab,
    export_eole,
    import_eole,
    read_eole_vocab,
    write_eole_vocab,
)
from support import (
    NTREX_LANGUAGES,
    PIPELINES,
    SAMPLE,
    bare,
    cli,
    environment,
    held_out,
    multi30k,
    ntrex,
    on_multi30k,
    run,
    sample,
    separate,
    shared,
    succeed,
    trained,
    write,
)

pytestmark = pytest.mark.external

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


@pytest.fixture(scope="module")
def eole():
    command = [environment("eole") / "python", Path(__file__).with_name("eole_driver.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as driver:

        def ask(name, *arguments):
            print(json.dumps([name, arguments], default=str), file=driver.stdin, flush=True)
            return json.loads(driver.stdout.readline())

        yield ask


def assert_read_alike(eole, path, min_frequency=0):
    theirs = eole("read", path, min_frequency)
    assert cli("check", path).status == ("error" in theirs)
    if "tokens" in theirs:
        assert list(read_eole_vocab(path, min_frequency).tokens) == theirs["tokens"]
    else:
        line = re.search(r"at line (\d+) in|^Empty", theirs["error"])[1] or 1
        with pytest.raises(MtvocabError, match=f":{line}: "):
            read_eole_vocab(path, min_frequency)


atoms = st.sampled_from([*"ab ü\t\r\xa0\u2028\x85\x1c\0²٣", "1", "20", "-3", "+4", "1_0", "<s>"])
fields = st.lists(atoms, max_size=3).map("".join)
rows = fields | st.tuples(fields, st.sampled_from("\t\t "), st.sampled_from("0125") | fields).map(
    "".join
)


@settings(max_examples=800)
@given(
    st.lists(rows, max_size=4), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.integers(0, 3)
)
@example(["hello 100", "a b\t1"], "\n", False, 0)
def test_generated_files_read_alike(eole, tmp_path_factory, lines, end, final, min_frequency):
    path = write(tmp_path_factory.mktemp("read") / "v", end.join(lines) + end * final)
    assert_read_alike(eole, path, min_frequency)


@pytest.mark.parametrize("name", ["words", "bpe", "sp_bpe", "sp_unigram", "onmt"])
def test_shared_files_read_alike(eole, name):
    assert_read_alike(eole, shared(f"eole/{name}.vocab"), 3)


@given(st.lists(fields | st.text(max_size=2), max_size=4), st.booleans())
def test_what_we_write_eole_reads_back(eole, tmp_path_factory, tokens, counted):
    path = tmp_path_factory.mktemp("write") / "v"
    try:
        write_eole_vocab(Vocab(tokens, [1] * len(tokens) if counted else None), path)
    except MtvocabError:
        assert not path.exists()
    else:
        assert eole("read", path) == {"tokens": tokens}


def assert_same_ids(eole, pair, folder, lines):
    config = yaml.safe_load(export_eole(pair, folder).read_text())
    theirs = eole("encode", config | WHAT_THE_USER_ADDS, lines)
    assert theirs["sizes"] == [len(pair.source), len(pair.target)]
    ours = zip(bare(pair.source, lines), pair.target(lines)["input_ids"], strict=True)
    pairs = zip(lines, ours, zip(theirs["src"], theirs["tgt"], strict=True), strict=True)
    assert [line for line, one, other in pairs if one != other] == []


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_joint_export_gives_our_ids(eole, tmp_path, pipeline):
    tagged = [
        "<2de> Ein Hund eng_Latn ÜBER >>en<<",
        "type <eos> or <s> here",
        "Vie\u0302\u0323t â\u0323",
    ]
    assert_same_ids(
        eole, TranslationTokenizer(on_multi30k(pipeline)), tmp_path, held_out() + tagged
    )


@pytest.mark.parametrize("marker", ["prefix", "suffix"])
def test_a_separate_export_gives_our_ids(eole, tmp_path, marker):
    news = [line for language in NTREX_LANGUAGES for line in ntrex(language)[:1500]]
    source = trained(news, 40_003, word_marker=marker, character_coverage=0.9995)
    assert len(source) == 40_003
    pair = TranslationTokenizer(source, trained(multi30k("en"), 3001, word_marker=marker))
    assert_same_ids(eole, pair, tmp_path, held_out())


@pytest.mark.parametrize("joint", [True, False])
def test_eole_trains_and_predicts_from_an_export(tmp_path, joint):
    tok = trained(sample("de") + sample("en"), word_marker="suffix") if joint else separate()
    additions = json.loads(json.dumps(WHAT_THE_USER_ADDS))
    additions["training"]["model_path"] = str(tmp_path / "model")
    config = export_eole(tok, tmp_path / "export")
    write(config, config.read_text() + yaml.safe_dump(additions))
    command = environment("eole") / "eole"
    run(command, "train", "-config", config, cwd=tmp_path)
    inputs = ["-model_path", tmp_path / "model", "-src", SAMPLE / "val.de", "-max_length", "5"]
    run(command, "predict", *inputs, "-output", tmp_path / "out", cwd=tmp_path)

    assert (tmp_path / "out").read_text().count("\n") == 30
    assert "▁" not in (tmp_path / "out").read_text()
    trained_with = json.loads((tmp_path / "model" / "vocab.json").read_text())
    exported = read_eole_vocab(config.with_name("joint.vocab" if joint else "tgt.vocab"))
    assert trained_with["tgt"] == list(exported.tokens)


def assert_import_matches(eole, tok, lines, vocab, transform=None, options=None, **config):
    if transform:
        config |= {"transforms": [transform], "transforms_configs": {transform: options}}
    config |= {"src_vocab": vocab, "share_vocab": True, **WHAT_THE_USER_ADDS}
    original = tok.original_ids
    ours = [[original[id_] for id_ in row] for row in tok(lines)["input_ids"]]
    assert ours == eole("encode", config, lines)["tgt"]


def validation():
    return [" ".join(line.split()) for line in multi30k("de", "val") + multi30k("en", "val")]


@pytest.mark.parametrize("min_frequency", [0, 20])
@pytest.mark.parametrize(
    ("name", "model", "transform"),
    [
        ("bpe", "bpe.codes", "bpe"),
        ("sp_bpe", "sp_bpe.model", "sentencepiece"),
        ("sp_unigram", "sp_unigram.model", "sentencepiece"),
    ],
)
def test_subword_imports_match(eole, name, model, transform, min_frequency):
    vocab, model = shared(f"eole/{name}.vocab"), shared(f"eole/{model}")
    tok = import_eole(vocab, model, min_frequency=min_frequency)
    lines = validation() + [" ".join(line.split()) for line in ntrex("zh") + ntrex("fr")]
    options = {"src_subword_model": model}
    threshold = {"src_words_min_frequency": min_frequency}
    assert_import_matches(eole, tok, lines, vocab, transform, options, **threshold)


def test_an_onmt_space_mode_import_matches(eole, tmp_path):
    vocab = write(tmp_path / "v", shared("eole/bpe.vocab").read_text().replace("@@", "￭"))
    codes = shared("eole/bpe.codes")
    options = {"src_subword_model": codes, "src_subword_type": "bpe"}
    options["src_onmttok_kwargs"] = {"mode": "space", "joiner_annotate": True}
    tok = import_eole(vocab, codes)
    assert_import_matches(eole, tok, validation(), vocab, "onmt_tokenize", options)


@pytest.mark.filterwarnings("ignore:.*stand twice")
def test_a_word_import_matches_with_duplicates_and_a_size(eole, tmp_path):
    succeed("check", shared("eole/words.vocab"), "--fix", "--out", tmp_path / "v")
    vocab = write(tmp_path / "v", "<s>\t1\n" + (tmp_path / "v").read_text() + "Hund\t1\n")
    tok = import_eole(vocab, vocab_size=3000)
    lines = [line for line in multi30k("de", "val") + multi30k("en", "val") if "  " not in line]
    assert_import_matches(eole, tok, lines, vocab, src_vocab_size=3000)
