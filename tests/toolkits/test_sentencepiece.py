"""Exporting, importing and verifying a SentencePiece model."""

import copy
import json
import unicodedata

import pytest
from sentencepiece import sentencepiece_model_pb2 as proto

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    export_tokenizer,
    import_eole,
    import_tokenizer,
    verify,
)
from mtvocab.core.backend import tags_of
from mtvocab.core.pipeline import bpe_model
from support import (
    PIPELINES,
    bare,
    cli,
    ntrex,
    on_sample,
    sample,
    separate,
    shared,
    succeed,
    trained,
    write,
)
from toolkit_support import LINES, caveats, processor, sentencepiece_model, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

MARKS = ["ｕ\u0308ber", unicodedata.normalize("NFD", "한국어 Việt"), "ﾊﾟﾝ", "क्\u093c مُدَرِّس"]


def exported(tok, folder):
    return processor(
        (export_tokenizer(tok, folder, to="sentencepiece") / "joint.model").read_bytes()
    )


def assert_same_ids(tok, theirs, lines):
    known = [(line, ids) for line, ids in zip(lines, bare(tok, lines), strict=True) if 1 not in ids]
    assert len(known) > len(lines) / 2
    assert [(line, theirs.encode(line)) for line, _ in known] == known


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_model_has_exactly_our_tokens_and_comes_back(tmp_path, pipeline):
    tok = on_sample(pipeline)
    theirs = exported(tok, tmp_path)
    assert len(theirs) == len(tok)
    assert [theirs.pad_id(), theirs.unk_id(), theirs.bos_id(), theirs.eos_id()] == [0, 1, 2, 3]
    assert_same_ids(tok, theirs, [*LINES, "<2de> eng_Latn ÜBER  die"])
    back = import_tokenizer(tmp_path / "joint.model")
    assert back.backend_tokenizer.to_str() == tok._data().source.backend.to_str()
    assert back.original_ids == list(range(len(tok)))


@pytest.mark.parametrize("split_punctuation", [True, False])
def test_symbols_digits_and_edits(tmp_path, split_punctuation):
    settings = {"symbols": ["<b>", "{0}"], "split_digits": True, "language_tags": ["<2de>"]}
    tok = trained(
        sample("de"), 700, byte_fallback=True, split_punctuation=split_punctuation, **settings
    )
    bigger = tok.extend(sample("en"), add=100, language_tags=["<2en>"], symbols=["</b>", "en"])
    lines = [*LINES, "<2en> Ein <b>Hund</b>{0}, 1990 a7 <b><b> <2de>", "Enten <eos> 好"]
    for edited in (tok, bigger, bigger.shrink(sample("en"), vocab_size=550)):
        theirs = exported(edited, tmp_path)
        assert (len(theirs), theirs.encode(lines)) == (len(edited), bare(edited, lines))
        back = import_tokenizer(tmp_path)
        assert (back.vocab, bare(back, lines)) == (edited.vocab, bare(edited, lines))


@pytest.mark.parametrize("pipeline", ["default", "suffix-tags"])
def test_a_vocabulary_shrunk_to_other_text(tmp_path, pipeline):
    tok = on_sample(pipeline).shrink(sample("en"), vocab_size=300).extend(sample("de"), add=50)
    assert_same_ids(tok, exported(tok, tmp_path), [*LINES, *sample("de")])
    folder = export_tokenizer(tok, tmp_path / "fairseq", to="fairseq")
    assert bare(import_tokenizer(folder), LINES) == bare(tok, LINES)


@pytest.mark.parametrize("settings", [{"byte_fallback": True}, {"word_marker": "suffix"}])
def test_unicode_spaces_are_carried(tmp_path, settings):
    lines = [*ntrex("fr"), "a\u2000b\u2028c \u3000\x85\td"]
    tok = trained(lines, 900, keep_unicode_spaces=True, **settings)
    assert any("\xa0" in token and len(token) > 1 for token in tok.vocab)
    assert exported(tok, tmp_path).encode(lines) == bare(tok, lines)
    assert bare(import_tokenizer(tmp_path), lines) == bare(tok, lines)


def test_an_imported_bpe_model_can_be_edited(tmp_path):
    model = sentencepiece_model(user_defined_symbols="<b>")
    tok = import_tokenizer(write(tmp_path / "m", model))
    edited = tok.extend(["ещё ещё"] * 3, add=9).shrink([*sample("en"), "ещё"], only_used=True)
    assert edited.tokenize("ещё<b>") == ["▁ещё", "<b>"]


def test_runs_of_unknown_characters_are_named_unless_bytes_spell_them(tmp_path):
    assert exported(on_sample(), tmp_path / "a").encode("好的")[1:] == [1]
    tok = on_sample("bytes-tags")
    assert exported(tok, tmp_path / "b").encode("好的 🦊") == bare(tok, "好的 🦊")
    for pipeline in ("default", "bytes-tags"):
        on_sample(pipeline).save(folder := tmp_path / pipeline)
        done = succeed("export", folder, "--to", "sentencepiece", "--out", folder / "out")
        assert ("one <unk> for a run" in done.out, done.err) == (pipeline == "default", "")


def test_a_nul_shifts_no_id(tmp_path):
    tok = trained(["a\0b the dog"] * 2)
    theirs = exported(tok, tmp_path)
    assert (len(theirs), theirs.encode("the dog")) == (len(tok), bare(tok, "the dog"))
    assert import_tokenizer(tmp_path).vocab == tok.vocab


def test_separate_vocabularies_through_the_command_line(tmp_path):
    pair = separate()
    pair.save(tmp_path / "tok")
    done = succeed("export", tmp_path / "tok", "--to", "sentencepiece", "--out", tmp_path / "sp")
    assert "src.model and " in done.out
    target = processor((tmp_path / "sp" / "tgt.model").read_bytes())
    assert_same_ids(pair.target, target, sample("en", "val"))
    succeed("import", tmp_path / "sp", "--out", tmp_path / "back")
    back = TranslationTokenizer.load(tmp_path / "back")
    assert back(LINES, text_target=LINES) == pair(LINES, text_target=LINES)


@pytest.mark.parametrize("to", ["sentencepiece", "marian", "fairseq"])
def test_an_export_that_would_shift_ids_writes_nothing(tmp_path, to):
    tok = copy.deepcopy(on_sample("bytes-tags"))
    tok.backend_tokenizer.model = bpe_model(
        list(tok.token_to_id), tok.merges[::-1], byte_fallback=True
    )
    with pytest.raises(MtvocabError, match=f"(?i){to} would encode"):
        export_tokenizer(tok, tmp_path / "out", to=to)
    assert not (tmp_path / "out").exists()


def note_of(path):
    text = proto.ModelProto.FromString(path.read_bytes()).trainer_spec.model_prefix
    return json.loads(text.removeprefix("mtvocab 1 "))


def test_a_note_that_lacks_the_newer_settings_was_made_without_them(tmp_path):
    tok = trained(sample("de"), keep_unicode_spaces=False)
    exported(tok, tmp_path)
    model = proto.ModelProto.FromString((tmp_path / "joint.model").read_bytes())
    note = note_of(tmp_path / "joint.model")
    del note["settings"]["keep_unicode_spaces"], note["settings"]["escapes_marker"]
    model.trainer_spec.model_prefix = "mtvocab 1 " + json.dumps(note)
    back = import_tokenizer(write(tmp_path / "old.model", model.SerializeToString()))
    assert bare(back, "ein\xa0Hund▁") == bare(tok, "ein Hund▁")


def test_a_note_from_a_newer_version(tmp_path):
    model = proto.ModelProto.FromString(exported(on_sample(), tmp_path).serialized_model_proto())
    spec = model.trainer_spec
    spec.model_prefix = spec.model_prefix.replace("lowercase", "titlecase")
    with pytest.raises(MtvocabError, match=r"titlecase.*Upgrade mtvocab"):
        import_tokenizer(write(tmp_path / "new.model", model.SerializeToString()))


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@pytest.mark.parametrize(
    ("options", "special_ids"),
    [
        ({}, [0, 0, 1, 2]),
        ({"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}, [0, 2, 2, 1]),
        ({"byte_fallback": True, "vocab_size": 700, "control_symbols": "<mask>"}, [0, 0, 1, 2]),
    ],
)
def test_a_model_alone(tmp_path, kind, options, special_ids):
    model = sentencepiece_model(model_type=kind, **options)
    import_tokenizer(write(tmp_path / "anything", model)).save(tmp_path / "tok")
    tok = JointBPETokenizer.load(tmp_path / "tok")
    lines = [*LINES, "好的 a好的b 🦊", "type <eos> <s> <mask> <0x41> <unk>", ""]
    assert their_ids(tok, lines) == processor(model).encode(lines)
    assert tok.original_ids[:4] == special_ids
    assert tok.decode(tok.encode(LINES[0])) == LINES[0]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_marks_are_composed_as_sentencepiece_does_it(tmp_path, kind):
    model = sentencepiece_model(extra=tuple(MARKS) * 3, model_type=kind)
    expected = processor(model).encode(MARKS)
    assert not any(0 in row for row in expected)
    assert their_ids(import_tokenizer(write(tmp_path / "m", model)), MARKS) == expected


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@pytest.mark.parametrize("runs", [[], ["山", "川川", "山<川"]])
def test_user_symbols(tmp_path, kind, runs):
    model = sentencepiece_model(model_type=kind, user_defined_symbols="｟ph｠,<2de>")
    theirs = processor(model)
    rows = [*map(theirs.id_to_piece, range(3, len(theirs))), *runs]
    ids = {row: id_ for id_, row in enumerate(rows, 4)}
    tok = import_eole(write(tmp_path / "v", "\n".join(rows)), write(tmp_path / "m", model))
    lines = ["ein ｟ph｠ x｟ph｠y ｟", "a山<川 a山‹川 a川<山", "山<2de>川川 <2de>山山 <2de> >"]
    expected = [[ids.get(p, 0) for p in row] for row in theirs.encode(lines, out_type=str)]
    assert their_ids(tok, lines) == expected


def test_a_model_with_more_characters_than_a_pattern_can_list(tmp_path):
    model = proto.ModelProto.FromString(sentencepiece_model(model_type="unigram"))
    for point in [*range(0x4E00, 0x9F00, 2), *range(0x20000, 0x21000, 2)]:
        model.pieces.add(piece=chr(point), score=-20)
    data = model.SerializeToString()
    lines = ["一丁丁丂 ѣѣ丁"]
    assert their_ids(import_tokenizer(write(tmp_path / "m", data)), lines) == processor(
        data
    ).encode(lines)
    rows = ["▁", "一", "丁丁"]
    tok = import_eole(write(tmp_path / "v", "\n".join(rows)), tmp_path / "m")
    assert their_ids(tok, ["一丁丁一丁"]) == [[4, 5, 6, 5, 0]]


def test_a_difference_is_refused_or_on_request_kept(tmp_path):
    rules = write(tmp_path / "rules.tsv", "61 65\tE4\n")  # `ae` to `ä`: two graphemes
    model = sentencepiece_model(extra=("aero",), normalization_rule_tsv=str(rules))
    data = proto.ModelProto.FromString(model)
    data.pieces.add(piece="▁ae", score=-1000)
    path = write(tmp_path / "m", data.SerializeToString())
    difference = r"other IDs than SentencePiece on \d+ of .*'ae'"
    with pytest.raises(MtvocabError, match=f"{difference}.* approximate=True"):
        import_tokenizer(path)
    with pytest.warns(MtvocabWarning, match=difference):
        import_tokenizer(path, approximate=True).save(tmp_path / "tok")
    assert "other IDs than SentencePiece" in JointBPETokenizer.load(tmp_path / "tok")._repr_html_()


def test_the_command_reports_its_measurement(tmp_path):
    done = succeed("import", write(tmp_path / "m", sentencepiece_model()), "--out", tmp_path / "t")
    assert "gives the IDs of SentencePiece on all" in done.out
    assert "401 tokens, of which 1 had no ID there" in done.out


@pytest.mark.parametrize("end", [40, 3000, -100])
def test_a_cut_off_model(tmp_path, end):
    with pytest.raises(MtvocabError, match="damaged: it is not a whole SentencePiece model"):
        import_tokenizer(write(tmp_path / "m", sentencepiece_model()[:end]))


def test_a_control_symbol_that_names_a_language_becomes_a_tag(tmp_path):
    model = sentencepiece_model(control_symbols="<2de>,eng_Latn,<mask>")
    tok = import_tokenizer(write(tmp_path / "m", model))
    ids = TranslationTokenizer(tok)("Hund", tgt_lang="eng_Latn")["input_ids"]
    theirs = processor(model)
    expected = [theirs.piece_to_id("eng_Latn"), *theirs.encode("Hund", add_eos=True)]
    assert [tok.original_ids[id_] for id_ in ids] == expected
    assert list(tags_of(tok.backend_tokenizer).values()) == ["<2de>", "eng_Latn"]


def test_a_user_symbol_that_names_a_language_keeps_its_ids_until_it_is_made_a_tag(tmp_path):
    model = sentencepiece_model(user_defined_symbols="<2de>")
    theirs = processor(model)
    rows = json.dumps(theirs.id_to_piece(list(range(len(theirs)))))
    for files in ([write(tmp_path / "m", model)], [write(tmp_path / "v", rows), tmp_path / "m"]):
        tok = import_tokenizer(*files)
        assert their_ids(tok, ["<2de> Hund"]) == theirs.encode(["<2de> Hund"])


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
    tok = tok.extend(["zbc"] * 3, add=3, verbose=False)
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
