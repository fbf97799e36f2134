"""What can be checked without EOLE; `tests/external` has the rest."""

import copy
from collections import Counter

import pytest
import yaml
from tokenizers import normalizers

from mtvocab import (
    MtvocabError,
    TranslationTokenizer,
    export_eole,
    import_eole,
    read_eole_vocab,
    verify,
)
from mtvocab.core.pipeline import bpe_model
from support import PIPELINES, SAMPLE, bare, on_sample, sample, separate, succeed, trained

PROBES = [*sample("de", "val"), "<2de> eng_Latn ÜBER  <eos> 好的 🦊 a▁b", "e\u0301 ﬁ"]


def frequencies(tok, lines):
    counts = Counter(id_ for row in bare(tok, lines) for id_ in row)
    return tuple(counts[id_] for id_ in range(len(tok)))


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_export_then_import_gives_the_same_tokenizer(tmp_path, pipeline):
    tok = on_sample(pipeline)
    export_eole(tok, tmp_path)
    counts = read_eole_vocab(tmp_path / "joint.vocab").counts
    assert counts == frequencies(tok, sample("de") + sample("en"))
    back = import_eole(tmp_path / "joint.vocab", tmp_path / "joint.model")
    assert back.backend_tokenizer.to_str() == tok.backend_tokenizer.to_str()
    assert back.original_ids == list(range(len(tok)))


@pytest.mark.parametrize("pipeline", ["default", "suffix-tags", "bytes-tags"])
def test_the_exported_vocabulary_is_imported_with_the_model_beside_it(tmp_path, pipeline):
    tok = on_sample(pipeline)
    export_eole(tok, tmp_path, counts=False)
    assert read_eole_vocab(tmp_path / "joint.vocab").counts is None
    assert bare(import_eole(tmp_path / "joint.vocab"), PROBES) == bare(tok, PROBES)
    moved = (tmp_path / "joint.vocab").rename(tmp_path / "moved.vocab")
    with pytest.raises(MtvocabError, match="Name its codes or SentencePiece model"):
        import_eole(moved)
    close, line = import_eole(moved, approximate=True), sample("de")[0]
    assert close.decode(bare(close, line)) == line
    assert verify(tok, moved).answer == "no difference found"


def test_separate_vocabularies_through_the_command_line(tmp_path):
    pair, out = separate(), tmp_path / "a: #b 'c'"
    pair.save(tmp_path / "tok")
    succeed("export", tmp_path / "tok", "--to", "eole", "--out", out, "--tgt", SAMPLE / "val.en")
    config = yaml.safe_load((out / "eole.yaml").read_text())
    assert read_eole_vocab(config["src_vocab"]).counts == frequencies(pair.source, sample("de"))
    target = read_eole_vocab(config["tgt_vocab"])
    assert target.counts == frequencies(pair.target, sample("en", "val"))
    succeed(
        *["import", out / "src.vocab", "--from", "eole", "--model", out / "src.model"],
        *["--tgt-vocab", out / "tgt.vocab", "--tgt-model", out / "tgt.model"],
        *["--out", tmp_path / "back"],
    )
    back = TranslationTokenizer.load(tmp_path / "back")
    pair = TranslationTokenizer(pair.source, pair.target, source_eos=False)  # as EOLE frames
    assert back(PROBES, text_target=PROBES) == pair(PROBES, text_target=PROBES)


def test_markers_and_control_characters_in_the_corpus(tmp_path):
    tok = trained(["a▁b a▁ a@@ \ufeffx \x1cy <s> a\0b"] * 2, word_marker="suffix")
    export_eole(tok, tmp_path)
    assert import_eole(tmp_path / "joint.vocab", tmp_path / "joint.model").vocab == tok.vocab


def test_what_eole_cannot_have_is_named(tmp_path):
    for source_eos in (True, False):
        TranslationTokenizer(on_sample(), source_eos=source_eos).save(tmp_path / "tok")
        result = succeed("export", tmp_path / "tok", "--out", tmp_path / "a", "--overwrite")
        assert ("EOLE trains on sources as `text`" in result.out, result.err) == (source_eos, "")
    on_sample().save(tmp_path / "alone.json")
    result = succeed("export", tmp_path / "alone.json", "--out", tmp_path / "b")
    assert ("token-only. To count them, give --src" in result.out, result.err) == (True, "")


def reorder_merges(tok):
    tok.backend_tokenizer.model = bpe_model(list(tok.token_to_id), tok.merges[::-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tok: tok.backend_tokenizer.add_tokens(["[new]"]), r"added tokens \['\[new\]'\]"),
        (lambda tok: setattr(tok.backend_tokenizer, "normalizer", normalizers.NFD()), "NFD"),
        (reorder_merges, "EOLE would encode"),
    ],
)
def test_an_export_that_would_shift_ids_writes_nothing(tmp_path, change, message):
    tok = copy.deepcopy(on_sample())
    change(tok)
    with pytest.raises(MtvocabError, match=message):
        export_eole(tok, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_config_starts_the_decoder_from_bos(tmp_path):
    config = yaml.safe_load(export_eole(on_sample("bytes-tags"), tmp_path).read_text())
    tokens = read_eole_vocab(config["tgt_vocab"]).tokens
    keys = ("pad_token", "unk_token", "bos_token", "eos_token", "decoder_start_token")
    assert [tokens.index(config[key]) for key in keys] == [0, 1, 2, 3, 2]


def test_a_symbol_that_eole_would_cut_at_is_refused(tmp_path):
    with pytest.raises(MtvocabError, match="cannot keep '</s>'"):
        export_eole(on_sample("bytes-tags").extend(symbols=["</s>"]), tmp_path / "out")
    assert not (tmp_path / "out").exists()
