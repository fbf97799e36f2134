"""`verify` and an import's measurement, both of which run SentencePiece on the raw text."""

import pytest
from sentencepiece import sentencepiece_model_pb2 as proto

from mtvocab import (
    MtvocabWarning,
    TranslationTokenizer,
    export_tokenizer,
    import_tokenizer,
    verify,
)
from support import PIPELINES, bare, cli, ntrex, on_sample, sample, shared, succeed, trained, write
from toolkit_support import LINES, caveats, processor, sentencepiece_model, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

OUR_IDS = {"pad_id": 0, "unk_id": 1, "bos_id": 2, "eos_id": 3}


@pytest.mark.parametrize(
    ("to", "name"), [("sentencepiece", "joint.model"), ("marian", "joint.spm")]
)
def test_text_that_sentencepiece_cuts_otherwise(tmp_path, to, name):
    tok = trained(sample("de"), **PIPELINES["bytes-tags"], keep_unicode_spaces=False)
    theirs = processor((export_tokenizer(tok, tmp_path, to=to) / name).read_bytes())
    assert verify(tok, tmp_path, texts=["<2de> Ein Hund"]).answer == "the same IDs"
    assert "text that holds '▁'" in verify(tok, tmp_path).left_out
    for line in ("<2de>Ein Hund", "(<2de>) Hund", "Ein ▁Hund"):
        assert theirs.encode(line) != bare(tok, line)
        assert verify(tok, tmp_path, texts=[line]).answer == "other IDs"


def test_what_a_model_cannot_put_around_a_source(tmp_path):
    pair = TranslationTokenizer(on_sample("bytes-tags"), source_eos=True)
    export_tokenizer(pair, tmp_path, to="sentencepiece")
    assert (verdict := verify(pair, tmp_path, texts=LINES)).answer == "the same IDs"
    assert "add_eos=True" in verdict.notes[0]
    pair.tgt_lang = "de"
    assert (verdict := verify(pair, tmp_path, texts=LINES)).answer == "the same IDs"
    assert "Put '<2de>' and a space before each source" in verdict.notes[0]


def test_a_special_that_the_model_no_longer_knows_as_one(tmp_path):
    tok = on_sample("bytes-tags")
    path = export_tokenizer(tok, tmp_path, to="sentencepiece") / "joint.model"
    model = proto.ModelProto.FromString(path.read_bytes())
    model.trainer_spec.eos_piece = "</s>"
    write(path, model.SerializeToString())
    assert "SentencePiece gives -1 for eos_id" in str(verify(tok, path))


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_model_that_keeps_no_break_spaces(tmp_path, kind):
    options = {"normalization_rule_name": "identity", "user_defined_symbols": "oui\xa0!"}
    model = sentencepiece_model(
        extra=tuple(ntrex("fr")[:200]), model_type=kind, **options, **OUR_IDS
    )
    path, lines = write(tmp_path / "m", model), [*ntrex("fr"), "oui\xa0! a\tb \u3000"]
    tok = import_tokenizer(path)
    assert their_ids(tok, lines) == processor(model).encode(lines)
    if kind == "bpe":  # a unigram model breaks a tie otherwise on one of the probe lines
        assert verify(tok, path, texts=lines).answer == "the same IDs"


def test_a_tie_between_two_cuts_does_not_stop_an_import(tmp_path):
    done = succeed("import", shared("opus-mt-fr-en/source.spm"), "--out", tmp_path)
    assert "other IDs to: text with two equally likely cuts" in done.out


def test_a_symbol_with_a_space_is_reported_by_both(tmp_path):
    path = write(tmp_path / "m", sentencepiece_model(user_defined_symbols="New▁York", **OUR_IDS))
    with pytest.warns(MtvocabWarning, match="other IDs than SentencePiece .*'New York'"):
        tok = import_tokenizer(path, approximate=True)
    assert "'New York' has" in str(verify(tok, path))


def test_an_import_beside_its_own_model_is_diagnosed_as_renumbered(tmp_path):
    path = write(tmp_path / "m", sentencepiece_model())
    [found] = verify(import_tokenizer(path), path).differences
    assert "'<unk>' is 1 here and 0 there" in found.what
    assert found.cause == "the tokenizer was imported or edited from this numbering."


def test_an_import_is_measured_on_the_users_text(tmp_path):
    model = write(tmp_path / "m", sentencepiece_model(normalization_rule_name="identity"))
    plain, odd = write(tmp_path / "a", "Ein Hund\nzwei\n"), write(tmp_path / "b", "ein ▁Hund\n")
    done = succeed("import", model, "--text", plain, "--out", tmp_path / "x")
    assert "gives the IDs of SentencePiece on all 2 lines of your text" in done.out
    done = cli("import", model, "--text", plain, odd, "--out", tmp_path / "y")
    assert (done.status, "--approximate" in done.err, (tmp_path / "y").exists()) == (1, True, False)
    assert "other IDs than SentencePiece on 1 of 3 lines of your text" in done.err
    assert "The first is text that holds '▁'" in done.err

    with caveats() as messages:
        import_tokenizer(write(tmp_path / "v", "the\ndog\n"), texts=["the dog"])
    assert "Your text is not used" in messages[-1]


def test_an_export_does_not_promise_the_same_ids_for_all_text(tmp_path):
    tok = trained(["a b"] * 2)
    verdict = verify(tok, export_tokenizer(tok, tmp_path, to="sentencepiece"))
    assert "text with unknown characters" in verdict.left_out


@pytest.mark.parametrize("swap", [True, False])
def test_merges_in_another_order_are_found_where_no_token_shows_them(tmp_path, swap):
    tok = trained(["xab"] * 3 + ["ybc"] * 2 + ["ab"] * 9 + ["bc"] * 5, 267, byte_fallback=True)
    tok = tok.extend(["zbc"] * 3, add=2, verbose=False)
    assert {("a", "b"), ("b", "c")} <= set(tok.merges)
    model = proto.ModelProto.FromString(
        (export_tokenizer(tok, tmp_path / "sp", "sentencepiece") / "joint.model").read_bytes()
    )
    first, second = (piece for piece in model.pieces if piece.piece in ("ab", "bc"))
    if swap:
        first.score, second.score = second.score, first.score
    verdict = verify(tok, write(tmp_path / "model", model.SerializeToString()), texts=["a"])
    assert (processor(model.SerializeToString()).encode("abc") != bare(tok, "abc")) == swap
    assert verdict.answer == ("other IDs" if swap else "the same IDs")


def test_our_own_reproduction_is_never_called_the_same(tmp_path):
    words = write(tmp_path / "vocab.json", '["<pad>", "<unk>", "<bos>", "<eos>", "Hund"]')
    verdict = verify(import_tokenizer(words), words)
    assert verdict.answer == "no difference found"
    assert any("only mtvocab's reproduction" in text for text in verdict.unchecked)
