"""What can be checked without EOLE; `tests/external` has the rest."""

import io
from collections import Counter

import pytest
import sentencepiece

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    Vocab,
    import_eole,
    import_tokenizer,
)
from mtvocab import write_eole_vocab as write_vocab
from support import bare, cli, multi30k, ntrex, sample, shared, succeed, write

pytestmark = pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")


def old_ids(tok, lines):
    original = tok.original_ids
    return [[original[id_] for id_ in row] for row in bare(tok, lines)]


def test_a_word_vocabulary(tmp_path):
    path = write(tmp_path / "v", "der\t9\nHund\t5\n<eos>\t4\n10\xa0km\t3\nrare\t1\n")
    import_eole(path, min_frequency=2).save(tmp_path / "tok")
    tok = JointBPETokenizer.load(tmp_path / "tok")
    assert (tok.original_ids, tok.merges) == ([1, 0, 2, 3, 4, 5, 6, 7], [])
    ids = tok.encode("\tder Hund <eos> <pad> </s> 10\xa0km rare\r")
    assert ids == [2, 4, 5, 6, 1, 1, 7, 1, 3]
    assert tok.decode(ids) == "der Hund <eos> 10\xa0km"


def test_each_side_has_its_threshold_and_size(tmp_path):
    path = write(tmp_path / "v", "a\t9\nb\t5\nc\t3\nd\t1\n")
    pair = import_eole(path, min_frequency=3, tgt_vocab=path, tgt_min_frequency=5)
    assert (len(pair.source), len(pair.target)) == (7, 6)
    assert len(import_eole(path, tgt_vocab=path, tgt_vocab_size=5).target) == 5


def test_a_file_is_cut_off_where_eole_cuts_it(tmp_path):
    words = [f"w{number}" for number in range(40_000)]
    write_vocab(Vocab(words), tmp_path / "v")
    with pytest.warns(MtvocabWarning, match="keeps 32,768 of 40,004 tokens.*vocab_size=40004"):
        tok = import_eole(tmp_path / "v")
    assert (len(tok), old_ids(tok, ["w32763 w32764"])) == (32_768, [[32_767, 0]])
    assert len(import_eole(tmp_path / "v", vocab_size=40_004)) == 40_004
    write_vocab(Vocab(["<pad>", "<unk>", "<bos>", "<eos>", *words]), tmp_path / "exported")
    assert len(import_eole(tmp_path / "exported")) == 40_004  # as an export's config says


def sentencepiece_files(folder, lines, **options):
    """A model, and the vocabulary that counting its pieces gives."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, minloglevel=2, **options
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    counts = Counter(piece for row in processor.encode(lines, out_type=str) for piece in row)
    write_vocab(Vocab(*zip(*counts.most_common(), strict=True)), folder / "v")
    return (
        processor,
        [token for token, _ in counts.most_common()],
        write(folder / "m", model.getvalue()),
    )


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@pytest.mark.parametrize(
    "options",
    [{"character_coverage": 0.98}, {"byte_fallback": True, "user_defined_symbols": ["<2de>"]}],
)
def test_sentencepiece_models_with_many_unknown_characters(tmp_path, kind, options):
    lines = ntrex("zh")[:300] + ntrex("en")[:300]
    processor, rows, model = sentencepiece_files(
        tmp_path, lines, model_type=kind, vocab_size=2500, **options
    )
    ids = {row: id_ for id_, row in enumerate(rows, 4)}
    probes = [*ntrex("zh")[:600], *ntrex("en")[:600], "<2de> a<2de>b"]
    theirs = [[ids.get(p, 0) for p in row] for row in processor.encode(probes, out_type=str)]
    tok = import_eole(tmp_path / "v", model)
    assert old_ids(tok, probes) == theirs
    assert not {0, 2, 3} & set(bare(tok, "<eos> ѣ<eos>ѣ <pad>"))


@pytest.mark.parametrize(
    ("name", "model", "share"),
    [
        ("bpe", "bpe.codes", 0.3),
        ("sp_bpe", "sp_bpe.model", 0.3),
        ("sp_unigram", "sp_unigram.model", 0.3),
    ],
)
def test_without_the_model_it_is_approximate_and_only_on_request(tmp_path, name, model, share):
    vocab, lines = shared(f"eole/{name}.vocab"), multi30k("en", "val") + multi30k("de", "val")
    refused = cli("import", vocab, "--out", tmp_path / "out")
    assert (refused.status, "--model FILE, or pass --approximate" in refused.err) == (1, True)
    assert not (tmp_path / "out").exists()
    assert "approximate" in succeed("import", vocab, "--approximate", "--out", tmp_path / "out").out
    tok = import_eole(vocab, approximate=True)
    pairs = zip(
        old_ids(tok, lines),
        old_ids(import_eole(vocab, shared(f"eole/{model}")), lines),
        strict=True,
    )
    assert share < sum(ours == exact for ours, exact in pairs) / len(lines) < 1
    assert tok.decode(tok.encode(lines[0])) == lines[0]
    tok.save(tmp_path)
    assert "approximate" in JointBPETokenizer.load(tmp_path)._repr_html_()


@pytest.mark.parametrize(
    ("vocab", "model", "message"),
    [
        ("onmt.vocab", "onmt.codes", "aggressive"),
        ("onmt.vocab", None, "aggressive"),
        ("bpe.vocab", "onmt.codes", "not the model of this vocabulary"),
        ("bpe.vocab", "sp_bpe.model", "not the model of this vocabulary"),
        ("sp_bpe.vocab", "sp_unigram.model", "not the model of this vocabulary"),
        ("bpe.vocab", "bpe.vocab", "neither a SentencePiece model nor"),
        ("words.vocab", None, ":689: "),
    ],
)
def test_refusals(vocab, model, message):
    with pytest.raises(MtvocabError, match=message):
        import_eole(shared(f"eole/{vocab}"), model and shared(f"eole/{model}"))


def test_a_sentencepiece_option_that_cannot_be_reproduced(tmp_path):
    *_, model = sentencepiece_files(tmp_path, sample("de"), vocab_size=300, add_dummy_prefix=False)
    with pytest.raises(MtvocabError, match="add_dummy_prefix=False"):
        import_eole(tmp_path / "v", model)


def test_a_bare_file_states_what_it_assumes(tmp_path):
    done = succeed("import", write(tmp_path / "v", "the\t9\ndog\t4\n"), "--out", tmp_path / "t")
    assert ("does not say which tokens a config adds" in done.out, done.err) == (True, "")


@pytest.mark.parametrize(
    ("rows", "lines", "text", "ids"),
    [
        ("the\t9\ndog\t4\n", "", "the dog", [2, 4, 5, 3]),
        ("the\t9\ndog\t4\n", "transforms: [docify]", "the dog", [2, 5, 6, 3]),
        (
            "the\t9\ndog\t4\n",
            "data: {a: {transforms: [prefix], src_prefix: <2en>, tgt_prefix: ''}}",
            "<2en> the dog",
            [2, 4, 5, 6, 3],
        ),
        ("<s>\n<pad>\n</s>\n<unk>\nder\n", "pad_token: <pad>", "der die", [0, 4, 3, 2]),
        ("a\t9\nb\t4\nc\t1\n", "src_words_min_frequency: 4", "b c", [2, 5, 0, 3]),
        ("a\t9\nb\t4\nc\t1\n", "src_vocab_size: 5", "a b", [2, 4, 0, 3]),
        ("a\nb\nc\nb\n", "src_vocab_size: 0", "a b", [2, 4, 5, 3]),
        ("a\nb\nc\nb\n", "training:", "a b", [2, 5, 4, 3]),
        ("a\n", "decoder_start_token: </s>", "a", [3, 4, 3]),
        ("a\n", "default_specials: [<s>, <blank>, </s>, <unk>, <mask>]", "a b", [0, 5, 3, 2]),
    ],
)
def test_a_config_gives_the_true_ids(tmp_path, rows, lines, text, ids):
    write(tmp_path / "v", rows)
    tok = import_tokenizer(write(tmp_path / "c", f"src_vocab: v\nshare_vocab: true\n{lines}\n"))
    assert [tok.original_ids[id_] for id_ in tok.encode(text)] == ids


def test_a_config_with_two_vocabularies_through_the_command_line(tmp_path):
    write(tmp_path / "de", "der\t9\n")
    write(tmp_path / "en", "the\t9\ndog\t1\n")
    config = write(tmp_path / "c.yaml", "src_vocab: de\ntgt_vocab: en\n")
    succeed("import", config, "--out", tmp_path / "tok")
    pair = TranslationTokenizer.load(tmp_path / "tok")
    assert pair("der", text_target="dog") == {
        "input_ids": [4],
        "attention_mask": [1],
        "labels": [5, 3],
    }
    refused = cli("import", config, "--vocab-size", 5, "--out", tmp_path / "other")
    assert (refused.status, "Leave out --vocab-size" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ("transforms: [docify, tokenmask]", "<mask>\t9\n"),
        ("data: {a: {transforms: [prefix], src_prefix: aa bb, tgt_prefix: ''}}", "aa\t9\n"),
        ("src_words_min_frequency: 2\ntransforms: [docify, tokenmask]", "｟newline｠\t9\n"),
    ],
)
def test_an_order_that_eole_leaves_to_chance_is_not_guessed(tmp_path, lines, rows):
    config = write(tmp_path / "c", f"src_vocab: v\nshare_vocab: true\n{lines}\n")
    write(tmp_path / "v", "a\t9\n" + "<mask>\t1\n" * ("frequency" in lines))
    with pytest.raises(MtvocabError, match="order that can change"):
        import_tokenizer(config, approximate=True)
    write(tmp_path / "v", "a\t9\n" + rows)  # which leaves EOLE one token to add
    assert old_ids(import_tokenizer(config, approximate=True), ["a"]) == [[5]]


def test_what_a_config_puts_out_of_reach(tmp_path):
    write(tmp_path / "v", "a\t1\n")
    start = "src_vocab: v\nshare_vocab: true\n"
    with pytest.raises(MtvocabError, match="c:3: EOLE takes train_from only under training"):
        import_tokenizer(write(tmp_path / "c", start + "train_from: model.pt"))
    onmt = "transforms_configs: {onmt_tokenize: {src_onmttok_kwargs: {mode: aggressive}}}"
    with pytest.raises(MtvocabError, match=r"c:4: .*aggressive"):
        import_tokenizer(write(tmp_path / "c", f"{start}transforms: [onmt_tokenize]\n{onmt}"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("transforms: [clean, normalize]", "c:3: the transform 'normalize' changes text"),
        (
            "data: {a: {transforms: [prefix], src_prefix: <2en>, tgt_prefix: <2en>}}",
            "c:3: the import does not add the tgt_prefix '<2en>'",
        ),
    ],
)
def test_an_import_leaves_a_step_behind_only_on_request(tmp_path, lines, message):
    write(tmp_path / "v", "a\t1\n")
    config = write(tmp_path / "c", f"src_vocab: v\nshare_vocab: true\n{lines}\n")
    with pytest.raises(MtvocabError, match=f"{message}.* approximate=True"):
        import_tokenizer(config)
    assert import_tokenizer(config, approximate=True).tokenize("a") == ["a"]


def test_only_the_target_has_a_decoder(tmp_path):
    write(tmp_path / "v", "a\t1\n")
    config = write(tmp_path / "c", "src_vocab: v\ntgt_vocab: v\ndecoder_start_token: </s>\n")
    pair = import_tokenizer(config)
    assert (pair.source.original_ids[2], pair.target.original_ids[2]) == (2, 3)


def test_eole_model_dir_is_the_current_folder_unless_it_is_set(tmp_path, monkeypatch):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        write(tmp_path / name / "v", f"{name}\t1\n")
    config = write(tmp_path / "c", "src_vocab: ${EOLE_MODEL_DIR}/v\nshare_vocab: true\n")
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.delenv("EOLE_MODEL_DIR", raising=False)
    assert "here" in import_tokenizer(config).vocab
    monkeypatch.setenv("EOLE_MODEL_DIR", str(tmp_path / "there"))
    assert "there" in import_tokenizer(config).vocab
