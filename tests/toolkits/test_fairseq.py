"""What can be checked without fairseq; `tests/external` has the rest."""

import pytest
import sentencepiece

from mtvocab import (
    MtvocabError,
    TranslationTokenizer,
    export_tokenizer,
    import_tokenizer,
    verify,
)
from support import bare, cli, on_sample, separate, succeed, trained, write
from toolkit_support import LINES, codes, cut, piece_counts, their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")


def test_the_export_names_the_order_of_the_specials_and_comes_back(tmp_path):
    tok = on_sample("bytes-tags")
    tok.save(tmp_path / "tok")
    result = succeed(
        "export", tmp_path / "tok", "--to", "fairseq", "--out", tmp_path, "--overwrite"
    )
    assert ("<s> 0, <pad> 1, </s> 2 and <unk> 3" in result.out, result.err) == (True, "")
    rows = (tmp_path / "dict.txt").read_text().splitlines()
    assert (len(rows), rows[0]) == (len(tok) - 4, "▁<2de> 0")
    back = import_tokenizer(tmp_path)
    assert bare(back, LINES) == bare(tok, LINES)
    assert back.original_ids == [1, 3, 2, 2, *range(4, len(tok))]


def test_separate_vocabularies_through_the_command_line(tmp_path):
    pair, out = separate(), tmp_path / "fs"
    pair.save(tmp_path / "tok")
    done = succeed("export", tmp_path / "tok", "--to", "fairseq", "--out", out)
    assert f"--srcdict {out}/dict.src.txt --tgtdict {out}/dict.tgt.txt" in done.out
    back = import_tokenizer(out)
    assert (back.source.vocab, back.target.vocab) == (pair.source.vocab, pair.target.vocab)


@pytest.mark.parametrize(
    "settings", [{"split_punctuation": False}, {"symbols": ["<s>"]}, {"symbols": ["</s>"]}]
)
def test_a_token_that_is_spelled_like_fairseqs_special_is_refused(tmp_path, settings):
    tok = trained(["a<s> b<s> c<s> d\x1ce"] * 2, byte_fallback=True, **settings)
    with pytest.raises(MtvocabError, match=r"'</?s>' is an ordinary token here"):
        export_tokenizer(tok, tmp_path / "out", to="fairseq")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("settings", [{}, {"byte_fallback": True}, {"word_marker": "suffix"}])
def test_no_piece_holds_a_space_and_the_text_comes_back(tmp_path, settings):
    french = trained(["oui\xa0! non\xa0! a\x1ca"] * 2, **settings)
    export_tokenizer(french, tmp_path, to="fairseq")
    rows = (tmp_path / "dict.txt").read_text().split()[::2]
    ids = {piece: id_ for id_, piece in enumerate(rows, 4)}
    model = sentencepiece.SentencePieceProcessor(str(tmp_path / "joint.model"))
    for line in ("oui\xa0! a\x1ca", "non\u202f\u3000!"):
        pieces = " ".join(model.encode(line, out_type=str)).split()  # as fairseq parts them
        assert [ids.get(piece, 1) for piece in pieces] == bare(french, line)
        assert model.decode(pieces).strip() == line
    assert import_tokenizer(tmp_path).vocab == french.vocab


def test_a_tag_that_fairseqs_multilingual_tasks_miss_is_in_the_summary(tmp_path):
    trained(["a b"] * 2, byte_fallback=True, language_tags=["__en__"]).save(tmp_path / "tok")
    done = succeed("export", tmp_path / "tok", "--to", "fairseq", "--out", tmp_path / "out")
    assert ("'__en__' has a word marker in the dictionary" in done.out, done.err) == (True, "")


def test_a_padded_dictionary_with_its_codes(tmp_path):
    rows = [*piece_counts(), *((f"madeupword{n:04}", 0) for n in range(7))]
    path = write(tmp_path / "v", "".join(f"{token} {count}\n" for token, count in rows))
    tok = import_tokenizer(path, write(tmp_path / "codes", codes()))
    ids = {token: id_ for id_, (token, _) in enumerate(rows, 4)}
    assert their_ids(tok, LINES) == [[ids.get(piece, 3) for piece in row] for row in cut(LINES)]
    assert tok.original_ids[: len(rows) + 4] == [1, 3, 2, 2, *ids.values()]
    assert tok._data().source.token_counts["text"][4] == rows[0][1]


def test_overwritten_rows_keep_their_places(tmp_path):
    rows = "<s> 0 #fairseq:overwrite\na 5\nb 4\na 3 #fairseq:overwrite\n"
    tok = import_tokenizer(write(tmp_path / "v", rows))
    assert tok.original_ids == [1, 3, 2, 2, 4, 5, 6, 7]
    assert their_ids(tok, ["a\tb\xa0c"]) == [[7, 6, 3]]


def test_rows_that_eole_reads_too(tmp_path):
    rows = "the 9\ndog 4\n"
    assert import_tokenizer(write(tmp_path / "dict.en.txt", rows)).original_ids[:4] == [1, 3, 2, 2]
    refused = cli("import", write(tmp_path / "v", rows), "--out", tmp_path / "out")
    assert (refused.status, "--from eole or --from fairseq" in refused.err) == (1, True)
    with pytest.raises(MtvocabError, match=r"call fairseq's file dict\.txt"):
        verify(on_sample(), tmp_path / "v")
    assert import_tokenizer(tmp_path / "v", format="eole").original_ids[:4] == [1, 0, 2, 3]
    assert import_tokenizer(tmp_path / "v", format="fairseq").original_ids[:4] == [1, 3, 2, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 2\nb\t1\n", r":2: 'b\\t1' is not a token, a space and a count"),
        ("a 2\n</s> 1\n", ":2: fairseq already has '</s>'"),
        ("", "has only special tokens"),
    ],
)
def test_bad_dictionaries(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=message):
        import_tokenizer(write(tmp_path / "v", content), format="fairseq")


@pytest.mark.parametrize("format_", [None, "fairseq"])
def test_scores_in_place_of_counts(tmp_path, format_):
    tok = import_tokenizer(write(tmp_path / "v", "the -0\ndog -1\n"), format=format_)
    assert their_ids(tok, ["the dog"]) == [[4, 5]]


def test_language_tokens_become_tags(tmp_path):
    tok = import_tokenizer(write(tmp_path / "dict.txt", "the 9\n__en__ 1\n"))
    ids = TranslationTokenizer(tok)("the", tgt_lang="en")["input_ids"]
    assert [tok.original_ids[id_] for id_ in ids] == [5, 4, 2]


def causes(tok, path, texts=LINES):
    return " ".join(found.cause for found in verify(tok, path, texts=texts).differences)


def test_verify_runs_sentencepiece_and_knows_what_fairseq_adds(tmp_path):
    tok = on_sample("bytes-tags")
    pair = TranslationTokenizer(tok, source_eos=True)
    export_tokenizer(pair, tmp_path, to="fairseq")
    assert causes(pair, tmp_path) == ""
    assert "are cut, by SentencePiece itself" in str(verify(pair, tmp_path))
    assert "touches other text" in causes(pair, tmp_path, ["(<2de>) Hund"])
    assert (verdict := verify(TranslationTokenizer(tok, source_eos=False), tmp_path))
    assert "fairseq trains on sources as `text <eos>`" in verdict.notes[0]
    assert "how joint text is cut" in verify(pair, tmp_path / "dict.txt").unchecked[0]


@pytest.mark.parametrize(
    ("before", "after", "cause"), [("\ufeff", "", "byte order mark"), ("", "\n", "a blank line")]
)
def test_verify_does_not_forgive_what_fairseq_does_not(tmp_path, before, after, cause):
    path = export_tokenizer(on_sample("bytes-tags"), tmp_path, to="fairseq") / "dict.txt"
    write(path, before + path.read_text() + after)
    assert cause in causes(on_sample("bytes-tags"), path)
