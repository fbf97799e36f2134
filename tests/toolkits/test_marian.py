"""What can be checked without Marian; `tests/external` has the rest."""

import json

import pytest
import yaml

from mtvocab import (
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    export_tokenizer,
    import_tokenizer,
    verify,
)
from support import on_sample, sample, separate, shared, succeed, write
from toolkit_support import LINES, caveats, processor, sentencepiece_model, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")

WORDS = ["</s>", "<unk>", "the", "no", "1", "0x1F", "~", "a:", '"', "'s", "#", "\\", "a\x85b", "<<"]
IDS = {word: id_ for id_, word in enumerate(WORDS)}


def test_the_source_eos_is_pointed_out(tmp_path):
    tok = on_sample("bytes-tags")
    TranslationTokenizer(tok, source_eos=False).save(tmp_path / "tok")
    printed = succeed("export", tmp_path / "tok", "--to", "marian", "--out", tmp_path / "out").out
    assert "Marian trains on sources as `text <eos>`" in printed
    with caveats() as messages:
        export_tokenizer(TranslationTokenizer(tok, source_eos=True), tmp_path, to="marian")
    assert messages == []
    assert import_tokenizer(tmp_path / "joint.spm", format="marian").vocab == tok.vocab


def test_separate_vocabularies_come_back(tmp_path):
    pair, out = separate(), tmp_path / "a b"
    pair.save(tmp_path / "tok")
    done = succeed("export", tmp_path / "tok", "--to", "marian", "--out", out)
    assert f"--vocabs '{out}/src.spm' '{out}/tgt.spm'" in done.out
    back = import_tokenizer(out)
    assert (back.source.vocab, back.target.vocab) == (pair.source.vocab, pair.target.vocab)
    assert back.source_eos


@pytest.mark.parametrize(
    ("content", "format_"),
    [
        (yaml.safe_dump(IDS), None),
        (yaml.safe_dump(IDS, allow_unicode=False, explicit_start=True).replace("\n", "\r\n"), None),
        ("".join(f"{json.dumps(w, ensure_ascii=False)}: {n}\n" for w, n in IDS.items()), None),
        (json.dumps(IDS), "marian"),
        ("\n".join(WORDS), "marian"),
    ],
)
def test_each_form_of_vocabulary(tmp_path, content, format_):
    tok = import_tokenizer(write(tmp_path / "v", content), format=format_)
    assert tok.original_ids == [1, 1, 1, 0, *range(2, len(WORDS))]
    assert their_ids(tok, [" ".join([*WORDS[2:], "other"])]) == [[*range(2, len(WORDS)), 1]]


def test_bare_keys_are_strings(tmp_path):
    content = "\ufeff</s>: 0\n<unk>: 1\nyes: 2\n0x1F: 3\n1: 4\nnull: 5\n\n"
    tok = import_tokenizer(write(tmp_path / "v", content))
    assert their_ids(tok, ["yes 0x1F 1 null True 31"]) == [[2, 3, 4, 5, 1, 1]]


@pytest.mark.parametrize(("name", "kind"), [("vocab.json", "unigram"), ("opus.vocab.yml", "bpe")])
def test_one_vocabulary_for_two_models(tmp_path, name, kind):
    models = {
        "source": sentencepiece_model(("de",), model_type=kind),
        "target": sentencepiece_model(("en",), model_type=kind),
    }
    pieces = {}
    for side, model in models.items():
        write(tmp_path / f"{side}.spm", model)
        theirs = processor(model)
        pieces |= dict.fromkeys(map(theirs.id_to_piece, range(3, len(theirs))))
    ids = {piece: id_ for id_, piece in enumerate(["</s>", "<unk>", ">>fr<<", *pieces, "<pad>"])}
    write(tmp_path / name, (json.dumps if name == "vocab.json" else yaml.safe_dump)(ids))
    pair = import_tokenizer(tmp_path)
    for side, model in models.items():
        rows = processor(model).encode(LINES, out_type=str)
        expected = [[ids.get(piece, 1) for piece in row] for row in rows]
        assert their_ids(getattr(pair, side), LINES) == expected
    assert pair.target.original_ids[:4] == [len(ids) - 1, 1, len(ids) - 1, 0]
    assert pair.source.original_ids[pair("Hund", tgt_lang="fr")["input_ids"][0]] == ids[">>fr<<"]
    assert pair.decode(pair(text_target=sample("en")[0])["input_ids"]) == sample("en")[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 0\nb: 1\nthe: 2\n", "it lacks </s>, without which Marian does not load it"),
        ("beam-size: 6\nmax-length: 100\n", "is no vocabulary: .* If it is a config"),
        ("type: s2s\nvocabs:\n  - a.yml\n  - b.yml\n", "is a Marian config, not a vocabulary"),
        ("vocabs: [a.spm, b.spm]\nbeam-size: 6\n", "is a Marian config, not a vocabulary"),
        ("</s>: 0\n<unk>: 1\nthe\na: 3\n", r"v:3: 'the' is not a token and its ID"),
        ('</s>: 0\n<unk>: 1\n"\\q": 2\n', "v:3: .* is not a token and its ID"),
        ('</s>: 0\n<unk>: 1\n"\\ud83d": 2\n', "v:3: .* is not a token and its ID"),
        ("</s>: 0\n<unk>: 1\na: 2\na: 3\n", "v:4: 'a' already has the ID 2"),
        ("</s>: 0\n<unk>: 1\na: 2\nb: 2\n", r"the ID 2 of \['a', 'b'\] is repeated"),
    ],
)
def test_bad_vocabularies(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=message):
        import_tokenizer(write(tmp_path / "v", content))


@pytest.mark.parametrize(
    "content", ["eos: 0\nUNK: 1\na: 2\nb: 3\n", '{"eos": 0, "UNK": 1, "a": 2}', "a: 2\nb: 3\n"]
)
def test_the_specials_under_their_old_names_or_without_rows(tmp_path, content):
    with pytest.warns(MtvocabWarning, match="give row 2 what .* zeros for Marian"):
        tok = import_tokenizer(write(tmp_path / "v", content))
    assert (tok.original_ids[tok.eos_token_id], their_ids(tok, ["a other"])) == (0, [[2, 1]])


def test_a_tag_with_a_region(tmp_path):
    tok = import_tokenizer(write(tmp_path / "v", '</s>: 0\n<unk>: 1\na: 2\n">>zh-CN<<": 3\n'))
    ids = TranslationTokenizer(tok)("a", tgt_lang="zh-CN")["input_ids"]
    assert [tok.original_ids[id_] for id_ in ids] == [3, 2, 0]


def test_an_opus_mt_checkpoint_keeps_its_length_limit():
    folder = shared("opus-mt-fr-en")
    config = json.loads((folder / "config.json").read_text())
    with caveats() as messages:
        pair = import_tokenizer(folder)
    assert messages == []
    assert pair.model_max_length == 512
    assert pair.target.original_ids[2] == config["decoder_start_token_id"]


def test_verify_knows_what_marian_puts_around_a_source(tmp_path):
    tok = on_sample("bytes-tags")
    pair = TranslationTokenizer(tok, source_eos=True)
    export_tokenizer(pair, tmp_path, to="marian")
    for path in (tmp_path, tmp_path / "joint.spm"):
        assert verify(pair, path, texts=LINES).answer == "the same IDs"
        assert (verdict := verify(TranslationTokenizer(tok, source_eos=False), path))
        assert "Marian trains on sources as `text <eos>`" in verdict.notes[0]

    pair.tgt_lang = "de"
    assert (verdict := verify(pair, tmp_path))
    assert "Put '<2de>' and a space before each source" in verdict.notes[0]


def test_verify_does_not_vouch_for_the_cuts_of_a_word_list(tmp_path):
    path = write(tmp_path / "v.yml", "<pad>: 0\n<unk>: 1\n<s>: 2\n</s>: 3\na: 4\nb: 5\n")
    tok = import_tokenizer(path)
    assert verify(tok, path).answer == "no difference found"
    write(path, "<pad>: 0\n<unk>: 1\n<s>: 2\n</s>: 3\na: 5\nb: 4\n")
    assert "'a' is 4 here and 5 there" in str(verify(tok, path))
