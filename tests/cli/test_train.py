import pytest

from mtvocab import JointBPETokenizer, TranslationTokenizer
from mtvocab.cli.command import read_config
from mtvocab.cli.main import COMMANDS, command_named
from mtvocab.cli.train import Train
from support import ROOT, SAMPLE, SAMPLE_ARGS, cli, files_in, sample, succeed, trained, write


def test_the_command_and_python_write_the_same_files(tmp_path):
    result = succeed("train", *SAMPLE_ARGS, "--vocab-size", 600, "--out", tmp_path / "cli")
    tok = trained({"src": sample("de"), "tgt": sample("en")})
    TranslationTokenizer(tok).save(tmp_path / "python")
    assert files_in(tmp_path / "cli") == files_in(tmp_path / "python")
    words = [word for line in sample("de") for word in line.split()]
    per_word = sum(len(tok.tokenize(line)) for line in sample("de")) / len(words)
    summary = " ".join(result.out.split())
    for part in (
        f"src 360 {len(words):,} {len(set(words)):,} {per_word:.2f} tgt 360",
        "600 tokens",
    ):
        assert part in summary
    assert f"{len(tok.merges)} merges" in summary
    assert " ".join(tok.tokenize(sample("de")[0])) in summary
    assert result.err == ""


def test_warnings_for_likely_mistakes(tmp_path):
    val = write(tmp_path / "val.ru", "привет мир\n")
    inputs = ["--src", SAMPLE / "train.de", "--tgt", SAMPLE / "val.en"]
    held_out = ["--val-src", val, "--test-tgt", SAMPLE / "test.en"]
    result = succeed("train", *inputs, *held_out, "--out", tmp_path / "out")
    for warning in ("360 lines and the target has 30", "of the 8,000 tokens", "val.ru: 90.0%"):
        assert warning in result.err
    validation, test = result.out.split("Validation text")[1].split("Test text")
    assert "val.ru" in validation and "test.en" in test


def test_separate_vocabularies_with_a_size_each(tmp_path):
    sizes = ["--vocab-size", 300, "--tgt-vocab-size", 200]
    succeed("train", *SAMPLE_ARGS, "--separate", *sizes, "--out", tmp_path)
    pair = TranslationTokenizer.load(tmp_path)
    assert pair.source.merges == trained(sample("de"), 300).merges
    assert pair.target.merges == trained(sample("en"), 200).merges


def test_existing_output_needs_overwrite_and_survives_a_failure(tmp_path):
    out = tmp_path / "out"
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 300, "--out", out)
    before = files_in(out)
    refused = cli("train", *SAMPLE_ARGS, "--out", out)
    failed = cli("train", "--src", write(tmp_path / "bad", b"\xff"), "--out", out, "--overwrite")
    assert (refused.status, failed.status, files_in(out)) == (1, 1, before)
    assert "--overwrite" in refused.err
    succeed("train", *SAMPLE_ARGS, "--vocab-size", 400, "--out", out, "--overwrite")
    assert len(JointBPETokenizer.load(out)) == 400


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "No training text"),
        ([*SAMPLE_ARGS, "--vocab-size", "many"], 2, "--vocab-size cannot be 'many'"),
        ([*SAMPLE_ARGS, "--vocabulary", "5"], 2, "unrecognized arguments"),
        ([*SAMPLE_ARGS, "--src-vocab-size", "500"], 2, "need --separate"),
        ([*SAMPLE_ARGS[:2], "--separate"], 2, "both sides"),
        (["--src", "-", "--tgt", "-"], 2, "only once"),
        ([*SAMPLE_ARGS, "--val-src", "absent.de"], 1, "absent.de: no such file"),
        (["--src", SAMPLE], 1, "is a folder"),
        ([*SAMPLE_ARGS, "--vocab-size", "20"], 1, "too small"),
    ],
)
def test_exit_status(tmp_path, arguments, status, message):
    result = cli("train", *arguments, "--out", tmp_path / "out")
    assert (result.status, result.out, files_in(tmp_path)) == (status, "", {})
    assert message in result.err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option(name):
    text = succeed(name, "--help").out
    for key, field in command_named(name).model_fields.items():
        listed = f"--{(field.alias or key).replace('_', '-')}" in text or key.upper() in text
        assert listed == (key != "escapes_marker")  # which follows from other options


def test_flags_win_over_the_config(tmp_path):
    config = write(
        tmp_path / "c.yaml",
        f"\ufeffsrc: {SAMPLE}/train.d?\r\ntgt:\r\n  - {SAMPLE}/train.en\r\nvocab_size: 1_000\r\n"
        "lowercase: yes\r\nunicode_form: none\r\nweights: {src: 2}\r\nlanguage_tags:\r\n",
    )
    succeed("train", "--config", config, "--no-lowercase", "--out", tmp_path / "out")
    expected = trained(sample("de") * 2 + sample("en"), 1000, unicode_form="none")
    assert JointBPETokenizer.load(tmp_path / "out").merges == expected.merges


def test_norwegian_is_not_false(tmp_path):
    assert read_config(write(tmp_path / "c.yaml", "src_column: no")) == {"src_column": ("no", 1)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "exact: true\nvocab_sise: 9",
            "c.yaml:2: vocab_sise is not an option. Did you mean 'vocab_size'?",
        ),
        ("vocab_size: 8,000", "c.yaml:1: vocab_size cannot be '8,000'"),
        ("vocab_size: 8.000", "c.yaml:1: vocab_size cannot be '8.000'"),
        ("exact: true\nexact: false", "c.yaml:2: 'exact' is already set on line 1"),
        ("src:\n\t- a", "c.yaml:2: not valid YAML"),
        ("- a", "c.yaml:1: expected `key: value`"),
        ("src: [[a]]", "c.yaml:1: expected a plain value"),
        ("symbols: [<b>, {0}]", "c.yaml:1: expected a plain value. Put quotes"),
        ("symbols: {0}", "c.yaml:1: '0' has no value. Put quotes"),
        ("required_characters: !? €", "c.yaml:1: expected a plain value. Put quotes"),
        ("lang:\n  de:\n", "c.yaml:2: 'de' has no value"),
        pytest.param("src: " + "[" * 100_000, "nested far too deeply", id="deep"),
    ],
)
def test_bad_configs(tmp_path, content, message):
    result = cli("train", "--config", write(tmp_path / "c.yaml", content), "--out", tmp_path / "o")
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("config", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.name)
def test_shipped_configs_run(tmp_path, config):
    options = Train.from_arguments({"config": config})
    stand_ins = [
        argument
        for key in ("src", "tgt", "val_src", "val_tgt", "test_src", "test_tgt")
        if getattr(options, key)
        for argument in (f"--{key.replace('_', '-')}", SAMPLE / "train.de")
    ]
    for key in ("lang", "val_lang", "test_lang"):
        for language in getattr(options, key):
            stand_ins += [f"--{key.replace('_', '-')}", f"{language}={SAMPLE / 'train.de'}"]
    succeed("train", "--config", config, *stand_ins, "--out", tmp_path)
    assert (
        TranslationTokenizer.load(tmp_path).source._data().source.settings.lowercase
        == options.lowercase
    )
