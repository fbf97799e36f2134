"""The export to EOLE: its vocabulary, its corpora, and the keys that the user adds."""

import copy
import gzip
from collections import Counter
from pathlib import Path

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
from support import (
    PIPELINES,
    SAMPLE,
    bare,
    cli,
    files_in,
    lines_of,
    on_sample,
    sample,
    separate,
    succeed,
    trained,
    write,
)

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


DE, EN = SAMPLE / "val.de", SAMPLE / "val.en"
MINE = """\
# My corpora
data:
  mine: {path_src: a.de, path_tgt: a.en, weight: 3}  # the clean one

training:
  train_steps: 100_000  # a day
  model_path: ${HOME}/model
"""


def tagged():
    return on_sample("bytes-tags")


def values(path):
    return yaml.safe_load(path.read_text())


def test_corpora_get_their_tags(tmp_path):
    tagged().save(tmp_path / "tok")
    packed = write(tmp_path / "val.en.gz", gzip.compress(EN.read_bytes()))
    succeed(
        *["export", tmp_path / "tok", "--out", tmp_path / "out"],
        *["--corpus", f"en={DE},{EN}", f"<2de>={EN},{DE}"],
        *["--val-corpus", f"en={DE},{packed}", f"de={packed},{DE}"],
    )
    config = values(tmp_path / "out" / "eole.yaml")
    assert config["transforms"] == ["sentencepiece", "prefix"]
    prefixes = {name: (c["src_prefix"], c["tgt_prefix"]) for name, c in config["data"].items()}
    assert prefixes == {
        "exported_1": ("▁>>en<<", ""),
        "exported_2": ("▁<2de>", ""),
        "valid": ("", ""),
    }
    de, en = sample("de", "val"), sample("en", "val")
    sources = [f">>en<< {line}" for line in de] + [f"<2de> {line}" for line in en]
    assert lines_of(tmp_path / "out" / "valid.src") == sources
    assert lines_of(tmp_path / "out" / "valid.tgt") == en + de
    assert verify(tagged(), tmp_path / "out")


def test_a_relative_export_can_move(tmp_path):
    (tmp_path / "a").mkdir()
    corpus = [write(tmp_path / "a" / name, "x\n") for name in ("a, b.de", "a.en")]
    path = export_eole(tagged(), tmp_path / "a" / "out", corpus=[(*corpus, "de")], relative=True)
    assert str(tmp_path) not in path.read_text()
    assert values(path)["data"]["exported_1"]["path_src"] == "../a, b.de"
    assert verify(tagged(), (tmp_path / "a").rename(tmp_path / "b") / "out" / "eole.yaml")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_exporting_again_keeps_the_users_text(tmp_path, newline):
    path = export_eole(tagged(), tmp_path)
    added = "transforms: [sentencepiece, filtertoolong]\n" + MINE
    write(path, (path.read_text() + added).replace("\n", newline))
    smaller = trained(sample("de"), 500, byte_fallback=True)
    export_eole(smaller, tmp_path)
    assert path.read_text().endswith(added)
    assert values(path)["src_vocab_size"] == 500
    before = files_in(tmp_path)
    export_eole(smaller, tmp_path)
    assert files_in(tmp_path) == before


def test_new_corpora_replace_only_the_exported_ones(tmp_path):
    corpora = [(DE, EN, "en"), (EN, DE, "de")]
    path = export_eole(tagged(), tmp_path, corpus=corpora, val_corpus=corpora)
    config = values(path)
    config["data"]["exported_2"]["weight"] = 5
    config["data"]["mine"] = {"path_src": "a.de", "path_tgt": "a.en"}
    config["transforms_configs"]["filtertoolong"] = {"src_seq_length": 99}
    write(path, yaml.safe_dump(config, default_flow_style=True))

    config = values(export_eole(tagged(), tmp_path, corpus=corpora[1:], relative=True))
    assert config["data"].keys() == {"exported_1", "mine", "valid"}
    assert config["data"]["exported_1"]["weight"] == 5
    assert config["transforms_configs"]["filtertoolong"] == {"src_seq_length": 99}
    assert (tmp_path / "valid.src").exists()
    assert verify(tagged(), path)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("transforms_configs: {prefix: {src_prefix: <2de>}}", 'Write `src_prefix: "▁<2de>"`'),
        ("transforms: [sentencepiece, prefix, tokenmask]", "needs '<mask>'"),
        ("training: {src_vocab_size: 5}", "cannot stand here"),
        ("training: {train_from: absent}", "is no folder with EOLE's vocab.json"),
    ],
)
def test_a_kept_key_that_verify_rejects_stops_the_export(tmp_path, added, message):
    path = export_eole(tagged(), tmp_path, corpus=[(DE, EN, "de")], relative=True)
    write(path, f"{path.read_text()}{added}\n")
    before = files_in(tmp_path)
    with pytest.raises(MtvocabError, match=message) as refusal:
        export_eole(tagged().extend(symbols=["<b>"], verbose=False), tmp_path)
    assert str(refusal.value).startswith(f"{path}:{len(lines_of(path))}: ")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("relative", [True, False])
def test_kept_keys_are_held_against_the_new_files(tmp_path, relative):
    path = export_eole(tagged(), tmp_path, relative=relative)
    write(path, path.read_text() + "transforms: [sentencepiece, tokenmask]\n")
    assert not verify(tagged(), path)
    mended = tagged().extend(symbols=["<mask>"], verbose=False)
    assert verify(mended, export_eole(mended, tmp_path, relative=relative))


@pytest.mark.parametrize("broken", ["data: [unclosed\n", "data: 5\n", "- a list\n"])
def test_a_config_that_cannot_be_read_is_not_replaced(tmp_path, broken):
    write(tmp_path / "eole.yaml", broken)
    with pytest.raises(MtvocabError, match="your keys are not lost"):
        export_eole(tagged(), tmp_path)
    assert files_in(tmp_path) == {"eole.yaml": broken.encode()}


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        (f"{DE}", "is no corpus"),
        (f"fr={DE},{EN}", "<2de>"),
        (f"de={DE},{SAMPLE / 'train.en'}", "has 30 lines"),
        (f"de={DE},absent.en", "no such file"),
        (f"de={DE},packed.gz", "only plain text"),
        (f"de={DE},$HOME", "environment variable"),
    ],
)
def test_corpora_that_eole_would_misread(tmp_path, monkeypatch, corpus, message):
    monkeypatch.chdir(tmp_path)
    tagged().save("tok")
    write(tmp_path / "packed.gz", gzip.compress(EN.read_bytes()))
    write(tmp_path / "$HOME", EN.read_bytes())
    result = cli("export", "tok", "--out", "out", "--corpus", corpus)
    assert result.status != 0
    assert message in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", ["corpus", "val_corpus"])
def test_a_corpus_needs_its_language_or_none(tmp_path, option):
    with pytest.raises(MtvocabError, match=r"val\.de: starts with none of .* 'none' to add no tag"):
        export_eole(tagged(), tmp_path, **{option: [(DE, EN)]})
    assert files_in(tmp_path) == {}
    config = values(export_eole(tagged(), tmp_path, **{option: [(DE, EN, "none")]}))
    assert [lines_of(Path(c["path_src"])) for c in config["data"].values()] == [lines_of(DE)]
    assert config["transforms"] == ["sentencepiece"]


def test_a_corpus_without_a_language_has_the_saved_one(tmp_path):
    pair = TranslationTokenizer(tagged(), tgt_lang="de")
    path = export_eole(pair, tmp_path, corpus=[(EN, DE)])
    assert values(path)["data"]["exported_1"]["src_prefix"] == "▁<2de>"
    assert verify(pair, path)


@pytest.mark.parametrize("option", ["corpus", "val_corpus"])
def test_the_export_replaces_no_text_that_it_reads(tmp_path, option):
    tagged().save(tmp_path / "tok")
    out = tmp_path / "out"
    export_eole(tagged(), out)
    mine = [write(out / "valid.src", DE.read_bytes()), write(out / "valid.tgt", EN.read_bytes())]
    before = files_in(out)
    corpora = {"val_corpus": [(DE, EN, "en")], option: [(*mine, "en")]}
    with pytest.raises(MtvocabError, match="is read as input"):
        export_eole(tagged(), out, **corpora)
    flag = f"en={out}/../out/valid.src,{mine[1]}"
    result = cli("export", tmp_path / "tok", "--out", out, "--overwrite", "--val-corpus", flag)
    assert (result.status, "is read as input" in result.err) == (1, True)
    assert files_in(out) == before


def test_the_validation_copy_replaces_only_an_earlier_one(tmp_path):
    mine = write(tmp_path / "valid.tgt", "My own.\n")
    with pytest.raises(MtvocabError, match="is not from an earlier export"):
        export_eole(tagged(), tmp_path, val_corpus=[(DE, EN, "en")])
    assert files_in(tmp_path) == {"valid.tgt": b"My own.\n"}
    mine.unlink()
    export_eole(tagged(), tmp_path, val_corpus=[(DE, EN, "en")])
    export_eole(tagged(), tmp_path, val_corpus=[(EN, DE, "de")])
    assert lines_of(mine) == sample("de", "val")
