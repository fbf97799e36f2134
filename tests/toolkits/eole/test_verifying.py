"""The causes and lines that `verify` names. `tests/external` has its agreement with EOLE."""

import json
import shutil
import sys

import pytest

from eole_codes import as_subword_nmt_cuts, config_with_codes
from mtvocab import MtvocabError, TranslationTokenizer, export_eole, import_tokenizer, verify
from support import (
    SAMPLE,
    cli,
    lines_of,
    on_sample,
    sample,
    separate,
    shared,
    succeed,
    trained,
    write,
)

CORPUS = f"data:\n  a:\n    path_src: {SAMPLE / 'val.de'}\n    path_tgt: {SAMPLE / 'val.en'}\n"
PREFIX = CORPUS + "    transforms: [sentencepiece, prefix]\n"
SUFFIX = CORPUS + "    transforms: [sentencepiece, suffix]\n"
CUTS = "    transforms: [sentencepiece]\n"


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
    assert "by SentencePiece itself" in result.out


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
        ("transforms: [inlinetags, sentencepiece]\n", "800 of", "--symbols"),
        (CORPUS + CUTS + "transforms: []\n", "in prediction", '`transforms: ["sentencepiece"]`'),
        (SUFFIX + '    tgt_suffix: ""\n    src_suffix: <eos>\n', "ends with", '`src_suffix: ""`'),
        (SUFFIX + '    src_suffix: ""\n    tgt_suffix: <eos>\n', "would stop", '`tgt_suffix: ""`'),
        ("transforms: [sentencepiece, suffix]\n", "would stop", "only in the transforms of"),
        ("transforms: [sentencepiece, normalize]\n", "would stop", "before sentencepiece"),
        ("training: {src_vocab_size: 800}\n", "would stop", "at the top level"),
        ("training: {update_vocab: true}\n", "would stop", "name the model"),
        ("default_specials: [<pad>, <unk>]\n", "would stop", "Write pad_token"),
        ("data: {a: {transforms: [sentencepiece, prefix], src_prefix: ''}}\n", "stop", "tgt_pre"),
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
    assert verdict.answer == "other IDs"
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


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("das Ende </s>", "'</s>'"),
        ("a｟newline｠b", "line feed"),
        ("<2de>Ein Hund", "tag that touches"),
        ("(<2de>) Hund", "tag that touches"),
    ],
)
def test_the_users_text_is_compared_too(folder, line, cause):
    [difference] = verify(tagged(), folder, texts=["Ein Hund.", line]).differences
    assert difference.what.startswith("1 of ")
    assert cause in difference.cause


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


def saved_model(folder, first_tokens=(), **keys):
    """What `eole train` saves, without the weights."""
    model = folder / "model"
    model.mkdir()
    shutil.copy(folder / "joint.model", model)
    rows = [row.split("\t")[0] for row in (folder / "joint.vocab").read_text().splitlines()]
    tokens = [*first_tokens, *rows, "averyunlikelytoken0"]
    specials = {f"{name}_token": f"<{name}>" for name in ("pad", "unk", "bos", "eos")}
    vocab = {"src": tokens, "tgt": tokens, "specials": specials, "decoder_start_token": "<bos>"}
    config = {
        "src_vocab": "long/gone",
        "share_vocab": True,
        "transforms": ["sentencepiece"],
        "transforms_configs": {"sentencepiece": {"src_subword_model": "${MODEL_PATH}/joint.model"}},
    }
    write(model / "vocab.json", json.dumps(vocab))
    write(model / "config.json", json.dumps(config | keys))
    return model


def shifted_model(folder):
    data = {"a": {"src_prefix": "<2de>", "tgt_prefix": ""}}
    return saved_model(folder, ["<2de>"], transforms=["sentencepiece", "prefix"], data=data)


def test_prediction_takes_the_top_level_transforms(folder):
    model = saved_model(folder, transforms=[], data={"a": {"transforms": ["sentencepiece"]}})
    [difference] = verify(tagged(), model).differences
    assert difference.what.startswith("in prediction")


def test_the_validation_corpus_passes_its_keys_on_to_prediction(folder):
    valid = "data: {valid: {transforms: [sentencepiece, prefix], tgt_prefix: '', src_prefix: %s}}\n"
    path, _ = with_lines(folder, "transforms: []\n" + valid % "''")
    assert verify(tagged(), path, texts=["Hund"]).answer == "the same IDs"
    path, _ = with_lines(folder, valid % "▁<2de>")
    assert verify(tagged(), path, texts=["Hund"]).left_out == ("the src_prefix of `eole predict`",)
    pair = TranslationTokenizer(tagged(), tgt_lang="de")
    assert verify(pair, path, texts=["Hund"]).answer == "the same IDs"


@pytest.mark.parametrize("inherited", [True, False])
def test_update_vocab_is_inherited_from_the_model(folder, inherited):
    saved_model(folder, training={"update_vocab": inherited})
    path, place = with_lines(folder, "training: {train_from: model}\nsrc_vocab_size: 700\n")
    assert [found.place for found in verify(tagged(), path).differences] == [place] * inherited


@pytest.mark.parametrize(
    ("pipeline", "nbest", "answer"),
    [
        ("suffix-tags", -1, "other IDs"),
        ("suffix-tags", 1, "the same IDs"),
        ("bytes-tags", -1, "no difference found"),
    ],
)
def test_sampling_must_stay_within_the_vocabulary(tmp_path, pipeline, nbest, answer):
    path = export_eole(on_sample(pipeline), tmp_path)
    sampling = f"    src_subword_alpha: 0.1\n    src_subword_nbest: {nbest}\n"
    with_lines(tmp_path, sampling)
    assert verify(on_sample(pipeline), path, texts=["Hund"]).answer == answer


def test_the_end_of_a_source_is_a_difference_only_against_a_trained_model(folder):
    pair = TranslationTokenizer(tagged())
    assert (verdict := verify(pair, folder))
    assert "EOLE trains on sources as `text`" in verdict.notes[0]
    model = saved_model(folder)
    [difference] = verify(pair, model).differences
    assert "cannot end a source" in difference.cause
    assert verify(TranslationTokenizer(tagged(), source_eos=False), model)


def test_a_typed_word_marker_differs_only_without_byte_fallback(folder, tmp_path):
    assert verify(tagged(), folder, texts=["Ein ▁Hund"])
    export_eole(on_sample(), tmp_path / "plain")
    [difference] = verify(on_sample(), tmp_path / "plain", texts=["Ein ▁Hund"]).differences
    assert "'▁'" in difference.cause


def test_a_saved_target_language_is_a_note_until_a_model_is_trained(folder):
    pair = TranslationTokenizer(tagged(), tgt_lang="de", source_eos=False)
    path, _ = with_lines(folder, CORPUS)
    verdict = verify(pair, path)
    assert verdict
    training, prediction = verdict.notes
    assert ("under data.a" in training, "`eole predict`" in prediction) == (True, True)

    transforms = ["sentencepiece", "prefix"]
    saved_model(folder, transforms=transforms)
    config = json.loads((file := folder / "model" / "config.json").read_text())
    for tag, answer in (("▁<2de>", "the same IDs"), ("▁>>en<<", "other IDs"), ("", "other IDs")):
        config["transforms_configs"]["prefix"] = {"src_prefix": tag}
        write(file, json.dumps(config))
        assert verify(pair, folder / "model", texts=["Hund"]).answer == answer


def test_two_subword_models_of_one_name_collide_in_the_trained_model(tmp_path):
    path = export_eole(separate(), tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "tgt.model").rename(tmp_path / "other" / "src.model")
    write(path, path.read_text().replace("/tgt.model", "/other/src.model"))
    [difference] = verify(separate(), path).differences
    assert difference.remedy == "Rename one of them."


@pytest.mark.parametrize("installed", [True, False])
def test_codes_are_run_by_subword_nmt_or_named_as_not_checked(tmp_path, monkeypatch, installed):
    tok = as_subword_nmt_cuts()
    path = write(tmp_path / "c.yaml", json.dumps(config_with_codes(tok, tmp_path)))
    if not installed:
        monkeypatch.setitem(sys.modules, "subword_nmt", None)
    verdict = verify(tok, path, texts=["oui\xa0!"])
    assert verdict.answer == ("the same IDs" if installed else "no difference found")
    codes = lines_of(tmp_path / "joint.codes")
    write(tmp_path / "joint.codes", "\n".join(codes[:-1]))
    assert verify(tok, path).answer == "other IDs"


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
    said = "is a config or model of EOLE"
    assert said in cli("check", write(tmp_path / "c", "src_vocab: joint.vocab\n")).err
    assert said not in cli("check", write(tmp_path / "v", rows)).err
