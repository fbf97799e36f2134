"""The causes and lines that `verify` names. `tests/external` has its agreement with EOLE."""

import json
import shutil

import pytest

from mtvocab import MtvocabError, TranslationTokenizer, export_eole, import_tokenizer, verify
from mtvocab.toolkits.eole.config import is_config
from support import SAMPLE, cli, on_sample, sample, shared, succeed, trained, write

CORPUS = f"data:\n  a:\n    path_src: {SAMPLE / 'val.de'}\n    path_tgt: {SAMPLE / 'val.en'}\n"
PREFIX = CORPUS + "    transforms: [sentencepiece, prefix]\n"


def tagged():
    return on_sample("bytes-tags")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    tagged().save(folder / "tok")
    export_eole(tagged(), folder, relative=True)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "export")


def with_lines(folder, text):
    """The config, and the place of its last line."""
    path = write(folder / "eole.yaml", (folder / "eole.yaml").read_text() + text)
    return path, f"{path}:{len(path.read_text().splitlines())}"


def test_an_export_passes_and_says_what_was_checked(folder):
    result = succeed("verify", folder / "tok", folder, "--text", SAMPLE / "val.de")
    assert "(an EOLE config): the same IDs.\n" in result.out
    assert "Checked: the IDs of all 800 joint tokens" in result.out


@pytest.mark.parametrize(
    ("lines", "what", "remedy"),
    [
        (
            PREFIX + '    tgt_prefix: ""\n    src_prefix: "<2de>"\n',
            "800 of 800 joint tokens: '<pad>' is 0 here and 1 there",
            '`src_prefix: "▁<2de>"`',
        ),
        (PREFIX + '    tgt_prefix: ""\n    src_prefix: "<2fr>"\n', "800 of", "--language-tags"),
        (PREFIX + '    tgt_prefix: ""\n    src_prefix: ▁der <2de>\n', "800 of", '"▁der ▁<2de>"'),
        (PREFIX + '    src_prefix: ""\n    tgt_prefix: "<2de>"\n', "unknown", '"▁<2de>"'),
        ("transforms: [sentencepiece, tokenmask]\n", "800 of", "--symbols"),
        ("transforms: [sentencepiece, inlinetags]\n", "800 of", "--symbols"),
        ("src_vocab_size: 790\n", "10 of 800", "`src_vocab_size: 800`"),
        ("src_words_min_frequency: 1\n", "absent there|<pad>", "`src_words_min_frequency: 0`"),
        ("pad_token: <blank>\n", "799 of 800", '`pad_token: "<pad>"`'),
        ("decoder_start_token: <eos>\n", "does not start", '`decoder_start_token: "<bos>"`'),
        (CORPUS + "    transforms: [filtertoolong]\n", "the text of a", '["sentencepiece", "filt'),
        (
            CORPUS
            + '    src_prefix: ""\n    tgt_prefix: ""\n    transforms: [prefix, sentencepiece]\n',
            "would stop",
            "after the tokenizing",
        ),
    ],
)
def test_the_line_to_change_is_named(folder, lines, what, remedy):
    path, place = with_lines(folder, lines)
    verdict = verify(tagged(), path)
    [difference] = verdict.differences
    assert not verdict
    assert any(part in difference.what for part in what.split("|"))
    assert (difference.place, remedy in difference.remedy) == (place, True)


def test_the_command_exits_1_and_has_json(folder):
    path, place = with_lines(folder, "src_vocab_size: 790\n")
    result = cli("verify", folder / "tok", path)
    assert (result.status, f"  {place}: src_vocab_size cuts" in result.out) == (1, True)
    report = json.loads(cli("verify", folder / "tok", path, "--json").out)
    assert (report["same"], report["differences"][0]["place"]) == (False, place)


@pytest.mark.parametrize(
    ("edit", "line", "cause"),
    [
        (lambda text: "\ufeff" + text, 1, "byte order mark"),
        (lambda text: text + "e\t1\n", 801, "twice"),
    ],
)
def test_rows_that_eole_moves(folder, edit, line, cause):
    vocab = write(folder / "joint.vocab", edit((folder / "joint.vocab").read_text()))
    first = verify(tagged(), folder).differences[0]
    assert (first.place, cause in first.cause) == (f"{vocab}:{line}", True)


@pytest.mark.parametrize("name", ["joint.vocab", "joint.model"])
@pytest.mark.parametrize("size", [700, 850])
def test_files_of_two_runs_are_noticed(folder, tmp_path, name, size):
    settings = {"byte_fallback": True, "language_tags": ["<2de>", ">>en<<"]}
    export_eole(trained(sample("de") + sample("en"), size, **settings), tmp_path / "other")
    shutil.copy(tmp_path / "other" / name, folder)
    with_lines(folder, "src_vocab_size: 900\n")
    [difference] = verify(tagged(), folder).differences
    assert (difference.place, "another run" in difference.cause) == (str(folder / name), True)


def test_a_separate_target_needs_its_own_vocabulary(folder):
    [difference] = verify(TranslationTokenizer(tagged(), on_sample()), folder).differences
    assert "`share_vocab: false`" in difference.remedy


def test_the_users_text_is_compared_too(folder):
    [difference] = verify(tagged(), folder, texts=["Ein Hund.", "das Ende </s>"]).differences
    assert difference.what.startswith("1 of ")
    assert "'</s>'" in difference.cause


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("transforms: [sentencepiece, mine]\n", "Not checked: the transform 'mine'"),
        ("transforms: [normalize, sentencepiece]\n", "Not checked: the transform normalize"),
        ("transforms: [onmt_tokenize]\n", "Not checked: how text is cut"),
        ("transforms: []\ndata: {a: {path_src: pieces}}\n", "Not checked: how a was cut"),
        ("transforms: [sentencepiece, docify]\n", "Note: docify joins sentences with <unk>"),
        ("vocab_size_multiple: 7\n", "Note: vocab_size_multiple adds 5 unused rows"),
        (CORPUS + "    src_prefix: ▁<2de>\n", "the prefix of a is never added"),
    ],
)
def test_what_changes_no_known_id_is_said(folder, lines, said):
    write(folder / "pieces", " ".join(tagged().tokenize("Ein Hund läuft.")))
    verdict = verify(tagged(), with_lines(folder, lines)[0])
    assert verdict
    assert said in str(verdict)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("src_vocab: gone.vocab\n", "which is no file"),
        ("src_vocab_size: many\n", "src_vocab_size cannot be 'many'"),
        ("transforms: sentencepiece\n", "transforms cannot be"),
        ("transforms_configs: {}\n", "src_subword_model is not set"),
        ("training: {train_from: gone}\n", "no folder with EOLE's vocab.json"),
        ("\tdata: 1\n", "not valid YAML"),
    ],
)
def test_a_config_that_cannot_be_read_is_an_error_with_its_line(folder, lines, message):
    path, place = with_lines(folder, lines)
    with pytest.raises(MtvocabError, match=message) as error:
        verify(tagged(), path)
    assert str(error.value).startswith(place)


def test_endless_nesting_is_refused(folder):
    with pytest.raises(MtvocabError, match="not valid YAML"):
        verify(tagged(), with_lines(folder, "data: " + "[" * 100_000)[0])


def shifted_model(folder):
    """What `eole train` saves after `src_prefix: <2de>`, without the weights."""
    model = folder / "model"
    model.mkdir()
    shutil.copy(folder / "joint.model", model)
    rows = [row.split("\t")[0] for row in (folder / "joint.vocab").read_text().splitlines()]
    tokens = ["<2de>", *rows, "averyunlikelytoken0"]
    specials = {f"{name}_token": f"<{name}>" for name in ("pad", "unk", "bos", "eos")}
    vocab = {"src": tokens, "tgt": tokens, "specials": specials, "decoder_start_token": "<bos>"}
    config = {
        "src_vocab": "long/gone",
        "share_vocab": True,
        "transforms": ["sentencepiece", "prefix"],
        "transforms_configs": {"sentencepiece": {"src_subword_model": "${MODEL_PATH}/joint.model"}},
        "data": {"a": {"src_prefix": "<2de>", "tgt_prefix": ""}},
    }
    write(model / "vocab.json", json.dumps(vocab))
    write(model / "config.json", json.dumps(config))
    return model


def test_a_model_with_shifted_ids_is_explained_and_can_be_imported(folder):
    model = shifted_model(folder)
    report = str(verify(tagged(), model))
    assert "(a trained EOLE model): other IDs" in report
    assert "src_prefix needs '<2de>'" in report
    back = import_tokenizer(model)
    assert back.vocab == tagged().vocab
    assert back.original_ids == [1, 2, 3, 4, 0, *range(6, 801)]


def test_training_on_from_a_model_keeps_its_ids(folder):
    shifted_model(folder)
    path, place = with_lines(folder, "training: {train_from: model}\n")
    assert [difference.place for difference in verify(tagged(), path).differences] == [place]
    assert verify(
        tagged(), with_lines(folder, "training: {train_from: model, update_vocab: true}\n")[0]
    )


@pytest.mark.parametrize("transform", ["bpe", "sentencepiece"])
def test_an_import_is_verified_against_its_own_config(tmp_path, transform):
    name, model = {"bpe": ("bpe", "bpe.codes"), "sentencepiece": ("sp_bpe", "sp_bpe.model")}[
        transform
    ]
    config = {
        "src_vocab": str(shared(f"eole/{name}.vocab")),
        "share_vocab": True,
        "transforms": [transform],
        "transforms_configs": {transform: {"src_subword_model": str(shared(f"eole/{model}"))}},
    }
    path = write(tmp_path / "config.yaml", json.dumps(config))
    first = verify(import_tokenizer(path), path).differences[0]
    assert "'<blank>' is 0 here and 1 there" in first.what
    assert "original_ids lead here" in first.remedy


@pytest.mark.parametrize(("start", "newline"), [("\ufeff", "\r\n"), ("", "\r"), ("  ", "\n  ")])
def test_a_config_is_known_however_it_is_saved(folder, start, newline):
    text = start + (folder / "eole.yaml").read_text().replace("\n", newline)
    assert verify(tagged(), write(folder / "mine.txt", text))


@pytest.mark.parametrize("rows", ["src_vocab:\t5\nx\t1\n", "src_vocab:\nx\n", "src_vocab: 4\n"])
def test_a_vocabulary_is_not_taken_for_a_config(tmp_path, rows):
    assert not is_config(write(tmp_path / "v", rows))
