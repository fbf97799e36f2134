"""Against real EOLE, in its own environment."""

import json
import re

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from external.real_eole import CORPUS, WHAT_THE_USER_ADDS, eole
from mtvocab import (
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    Vocab,
    export_eole,
    import_eole,
    import_tokenizer,
    read_eole_vocab,
    verify,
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
    on_sample,
    run,
    sample,
    separate,
    shared,
    succeed,
    trained,
    write,
)

pytestmark = pytest.mark.external


def assert_read_alike(path, min_frequency, repaired=None):
    theirs = eole("read", path, min_frequency)
    checked = cli("check", path)
    if "not an EOLE vocabulary file" in checked.err:  # EOLE would take such rows for words
        assert re.search("a codes file of fastBPE|a fairseq dictionary", checked.err)
        assert b" " in path.read_bytes()
    else:
        assert checked.status == ("error" in theirs)
    theirs = eole("read", repaired, min_frequency) if repaired else theirs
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
def test_generated_files_read_alike(tmp_path_factory, lines, end, final, min_frequency):
    path = write(tmp_path_factory.mktemp("read") / "v", end.join(lines) + end * final)
    text = path.read_bytes()
    if b"\r" in text and b"\n" not in text:  # CR ends the rows, though EOLE itself needs LF
        assert_read_alike(
            path, min_frequency, write(path.with_name("lf"), text.replace(b"\r", b"\n"))
        )
    elif re.fullmatch(rb"[^\n]*\r[^\n]+\n", text):  # rows that end in CR, or one row that has one
        with pytest.raises(MtvocabError, match="CR but no LF between its rows"):
            read_eole_vocab(path, min_frequency)
    else:
        assert_read_alike(path, min_frequency)


@pytest.mark.parametrize("name", ["words", "bpe", "sp_bpe", "sp_unigram", "onmt"])
def test_shared_files_read_alike(name):
    assert_read_alike(shared(f"eole/{name}.vocab"), 3)


@given(st.lists(fields | st.text(max_size=2), max_size=4), st.booleans())
def test_what_we_write_eole_reads_back(tmp_path_factory, tokens, counted):
    path = tmp_path_factory.mktemp("write") / "v"
    try:
        write_eole_vocab(Vocab(tokens, [1] * len(tokens) if counted else None), path)
    except MtvocabError:
        assert not path.exists()
    else:
        assert eole("read", path) == {"tokens": tokens}


def assert_same_ids(pair, folder, lines):
    config = yaml.safe_load(export_eole(pair, folder).read_text())
    tokens = eole("load", config | WHAT_THE_USER_ADDS)
    assert [len(tokens["src"]), len(tokens["tgt"])] == [len(pair.source), len(pair.target)]
    theirs = eole("encode", lines)
    ours = zip(bare(pair.source, lines), pair.target(lines)["input_ids"], strict=True)
    pairs = zip(lines, ours, zip(theirs["src"], theirs["tgt"], strict=True), strict=True)
    assert [line for line, one, other in pairs if one != other] == []


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_joint_export_gives_our_ids(tmp_path, pipeline):
    tagged = [
        "<2de> Ein Hund eng_Latn ÜBER >>en<<",
        "type <eos> or <s> here",
        "Vie\u0302\u0323t â\u0323",
    ]
    assert_same_ids(TranslationTokenizer(on_multi30k(pipeline)), tmp_path, held_out() + tagged)


def test_the_defaults_carry_no_break_spaces(tmp_path):
    tok = trained(ntrex("fr"), 1000)
    assert "\xa0" in tok.vocab
    assert_same_ids(TranslationTokenizer(tok), tmp_path, [*ntrex("fr"), "Ω\u2009🦊 a▁b"])


def test_a_large_file_is_cut_off_where_eole_cuts_it(tmp_path):
    vocab = write(tmp_path / "v", "".join(f"w{number}\t1\n" for number in range(40_000)))
    with pytest.warns(MtvocabWarning, match="keeps 32,768"):
        tok = import_eole(vocab)
    assert_import_matches(tmp_path, tok, ["w0 w32763 w32764 w39999"], vocab)


@pytest.mark.parametrize("marker", ["prefix", "suffix"])
def test_a_separate_export_gives_our_ids(tmp_path, marker):
    news = [line for language in NTREX_LANGUAGES for line in ntrex(language)[:1500]]
    source = trained(news, 40_003, word_marker=marker, character_coverage=0.9995)
    assert len(source) == 40_003
    pair = TranslationTokenizer(source, trained(multi30k("en"), 3001, word_marker=marker))
    assert_same_ids(pair, tmp_path, held_out())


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
    pair = TranslationTokenizer(*([tok] if joint else [tok.source, tok.target]), source_eos=False)
    assert verify(pair, tmp_path / "model")
    assert bool(verify(tok, tmp_path / "model")) == joint  # a default pair ends sources in <eos>


SYMBOLS = (
    "<b>",
    "</b>",
    "<b>>",
    "｟ph1｠",
    "{0}",
    "{0}{1}",
    "%s",
    "%s%",
    "<BT>",
    "｟newline｠",
    "<s>",
)
symbol_text = st.lists(
    st.sampled_from([*SYMBOLS, *"<>{}%sb0 ", " ", " ", "Hund", "läuft", "der", "2024", ".", "山"]),
    min_size=1,
    max_size=8,
).map("".join)


@pytest.mark.parametrize("settings", [{}, {"byte_fallback": True, "split_digits": True}])
def test_symbols_give_our_ids(tmp_path, settings):
    tok = trained(multi30k("de", "val"), 1500, symbols=SYMBOLS, **settings)
    assert_same_ids(TranslationTokenizer(tok), tmp_path, multi30k("de", "test"))

    @given(st.lists(symbol_text, min_size=5, max_size=20))
    @example(["<b>Hund", "Hund</b>", "Hu{0}nd", "<b></b>{0}{0}{1}", "<b>>", "%s%s", " <BT> <BT>"])
    def same_ids(lines):
        theirs = eole("encode", lines)["src"]  # it drops a blank line
        assert [ids or [] for ids in theirs] == bare(tok, lines)

    same_ids()


@pytest.mark.parametrize(
    "settings",
    [
        {"split_digits": True},
        {"split_digits": True, "split_punctuation": False, "unicode_form": "nfkc"},
        {"max_token_length": 4, "required_characters": "€+山"},
        {"max_token_length": 4, "required_characters": "€+山", "word_marker": "suffix"},
    ],
)
def test_piece_settings_give_our_ids(tmp_path, settings):
    tok = trained(ntrex("de") + ntrex("en"), 3000, **settings)
    lines = [*ntrex("fr"), *ntrex("hi")[:200], "5 € + 3 = 2024山 x²³ ٢٠ a1b22 1.000,50€"]
    assert_same_ids(TranslationTokenizer(tok), tmp_path, lines)


@pytest.mark.parametrize("pipeline", ["default", "suffix-tags", "bytes-tags"])
def test_edited_tokenizers_give_our_ids(tmp_path, pipeline):
    symbols = [] if "suffix" in pipeline else ["<b>", "{0}"]
    bigger = on_sample(pipeline).extend(
        multi30k("fr", "val"), add=500, language_tags=["<2fr>"], symbols=symbols
    )
    lossless = bigger.shrink(multi30k("fr", "val"), only_used=True)
    smaller = bigger.shrink(multi30k("fr", "val"), vocab_size=700)
    lines = [*multi30k("fr", "test"), *multi30k("de", "test"), "<2fr> Ein <b>Hund{0} <2de> <2fr>"]
    for tok in (bigger, lossless, smaller):
        assert_same_ids(TranslationTokenizer(tok), tmp_path, lines)


def test_training_on_two_tagged_corpora_ends_with_our_ids(tmp_path):
    tok = on_sample("bytes-tags").extend(language_tags=["<2fr>"])
    tok.save(tmp_path / "tok")
    de, en, fr = (
        write(tmp_path / language, "\n".join(multi30k(language, "val")[:40]) + "\n")
        for language in ("de", "en", "fr")
    )
    corpora = [f"en={de},{en}", f"fr={de},{fr}"]
    export = ["export", tmp_path / "tok", "--out", tmp_path / "made", "--relative"]
    succeed(*export, "--corpus", *corpora, "--val-corpus", *corpora)
    folder = (tmp_path / "made").rename(tmp_path / "moved")
    additions = {key: WHAT_THE_USER_ADDS[key] for key in ("model", "training")}
    additions["training"] = additions["training"] | {"model_path": "model", "valid_steps": 2}
    write(folder / "eole.yaml", (folder / "eole.yaml").read_text() + yaml.safe_dump(additions))
    succeed("verify", tmp_path / "tok", folder / "eole.yaml")

    command = environment("eole") / "eole"
    run(command, "train", "-config", "eole.yaml", cwd=folder)
    trained_with = json.loads((folder / "model" / "vocab.json").read_text())
    tokens = [token.replace("▁<2", "<2").replace("▁>>", ">>") for token in trained_with["src"]]
    assert tokens == list(tok.token_to_id)
    succeed("verify", tmp_path / "tok", folder / "model")
    back = import_tokenizer(folder / "model")
    assert (back.vocab, back.original_ids) == (tok.vocab, list(range(len(tok))))
    lines = [f"<2fr> {line}" for line in multi30k("de", "test")]
    assert bare(back, lines) == bare(tok, lines)

    # The model puts no tag of its own in front of what it translates.
    saved = json.loads((folder / "model" / "config.json").read_text())
    assert "prefix" not in saved["transforms_configs"]
    write(folder / "in", "<2fr> Ein Hund.\n")
    inputs = ["-model_path", "model", "-src", "in", "-max_length", "3", "-output", "out"]
    run(command, "predict", *inputs, cwd=folder)
    assert (folder / "out").read_text().count("\n") == 1


@pytest.mark.parametrize("pipeline", ["bytes-tags", "suffix-tags"])
def test_each_exported_corpus_gets_its_tag(tmp_path, pipeline):
    pair = TranslationTokenizer(on_sample(pipeline), source_eos=False)
    files = tuple(CORPUS.values())
    tags = PIPELINES[pipeline]["language_tags"]
    path = export_eole(pair, tmp_path, corpus=[(*files, tag) for tag in tags])
    eole("load", WHAT_THE_USER_ADDS | yaml.safe_load(path.read_text()))
    lines = sample("de", "val")
    for number, tag in enumerate(tags, 1):
        ours = pair(lines, tgt_lang=tag)["input_ids"]
        assert eole("encode", lines, f"exported_{number}")["src"] == ours


def their_ids(tok, lines):
    original = tok.original_ids
    return [[original[id_] for id_ in row] for row in tok(lines)["input_ids"]]


def assert_import_matches(tmp_path, tok, lines, vocab, transform=None, options=None, **config):
    if transform:
        config |= {"transforms": [transform], "transforms_configs": {transform: options}}
    config |= {"src_vocab": vocab, "share_vocab": True, **WHAT_THE_USER_ADDS}
    ours = their_ids(tok, lines)
    eole("load", config)
    assert ours == eole("encode", lines)["tgt"]

    # The config alone says as much as the options of the import.
    path = write(
        tmp_path / "config.yaml", yaml.safe_dump(json.loads(json.dumps(config, default=str)))
    )
    assert their_ids(import_tokenizer(path), lines) == ours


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
def test_subword_imports_match(tmp_path, name, model, transform, min_frequency):
    vocab, model = shared(f"eole/{name}.vocab"), shared(f"eole/{model}")
    tok = import_eole(vocab, model, min_frequency=min_frequency)
    lines = validation() + [" ".join(line.split()) for line in ntrex("zh") + ntrex("fr")]
    options = {"src_subword_model": model}
    threshold = {"src_words_min_frequency": min_frequency}
    assert_import_matches(tmp_path, tok, lines, vocab, transform, options, **threshold)


def test_an_onmt_space_mode_import_matches(tmp_path):
    vocab = write(tmp_path / "v", shared("eole/bpe.vocab").read_text().replace("@@", "￭"))
    codes = shared("eole/bpe.codes")
    options = {"src_subword_model": codes, "src_subword_type": "bpe"}
    options["src_onmttok_kwargs"] = {"mode": "space", "joiner_annotate": True}
    tok = import_eole(vocab, codes)
    assert_import_matches(tmp_path, tok, validation(), vocab, "onmt_tokenize", options)


def test_a_word_import_matches_with_duplicates_and_a_size(tmp_path):
    succeed("check", shared("eole/words.vocab"), "--fix", "--out", tmp_path / "v")
    vocab = write(tmp_path / "v", "<s>\t1\n" + (tmp_path / "v").read_text() + "Hund\t1\n")
    tok = import_eole(vocab, vocab_size=3000)
    lines = [line for line in multi30k("de", "val") + multi30k("en", "val") if "  " not in line]
    assert_import_matches(tmp_path, tok, lines, vocab, src_vocab_size=3000)


@pytest.mark.parametrize(
    ("name", "model", "transform", "options"),
    [
        ("bpe", "bpe.codes", "bpe", {}),
        ("sp_bpe", "sp_bpe.model", "sentencepiece", {}),
        ("sp_unigram", "sp_unigram.model", "onmt_tokenize", {"src_subword_type": "sentencepiece"}),
    ],
)
def test_a_config_with_a_prefix_and_its_own_specials_imports(
    tmp_path, name, model, transform, options
):
    rows = "<s>\t1\n<pad>\t1\n</s>\t1\n<unk>\t1\n" + shared(f"eole/{name}.vocab").read_text()
    config = WHAT_THE_USER_ADDS | {
        "src_vocab": str(write(tmp_path / "v", rows)),
        "share_vocab": True,
        "pad_token": "<pad>",
        "transforms": [transform, "prefix"],
        "transforms_configs": {
            transform: options | {"src_subword_model": str(shared(f"eole/{model}"))}
        },
        "data": {"corpus_1": CORPUS | {"src_prefix": "<2en>", "tgt_prefix": ""}},
    }
    tok = import_tokenizer(write(tmp_path / "config.yaml", yaml.safe_dump(config)))
    assert eole("load", config)["src"][:5] == ["<2en>", "<s>", "<pad>", "</s>", "<unk>"]
    ours = their_ids(tok, [f"<2en> {line}" for line in validation()])
    assert [row[1:-1] for row in ours] == eole("encode", validation())["src"]
    assert tok.original_ids[:4] == [2, 4, 1, 3]


@pytest.mark.parametrize("transform", ["docify", "tokenmask"])
def test_a_token_that_a_transform_adds_is_found_and_the_remedy_works(tmp_path, transform):
    token = {"docify": "｟newline｠", "tokenmask": "<mask>"}[transform]
    for tok, shift in ((on_sample(), 1), (on_sample().extend(symbols=[token]), 0)):
        path = export_eole(tok, tmp_path / str(shift))
        additions = WHAT_THE_USER_ADDS | {"transforms": ["sentencepiece", transform]}
        write(path, path.read_text() + yaml.safe_dump(additions))
        assert eole("load", yaml.safe_load(path.read_text()))["src"].index("<pad>") == shift
        assert import_tokenizer(path).original_ids[0] == shift
        assert len(verify(tok, path).differences) == shift
