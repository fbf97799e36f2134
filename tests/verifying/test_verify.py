"""`verify` on model folders and on what `import` reads. EOLE's is in `tests/toolkits/eole`."""

import copy
import json
import shutil

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import AddedToken, Tokenizer, normalizers
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, MarianConfig, T5Config

from mtvocab import MtvocabError, TranslationTokenizer, export_tokenizer, verify
from support import bare, cli, on_sample, sample, separate, shared, succeed, trained, write
from toolkit_support import LINES, copy_with_swapped_tokens, processor, sentencepiece_model

TINY = {"d_model": 8, "max_position_embeddings": 16} | {
    f"{part}_{key}": value
    for part in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 1, "ffn_dim": 8}.items()
}


def joint():
    return TranslationTokenizer(on_sample(), source_eos=True)


def save_model(pair, folder, **settings):
    model = AutoModelForSeq2SeqLM.from_config(MarianConfig(**TINY | pair.model_config() | settings))
    model.save_pretrained(folder)
    pair.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name, pair in {"joint": joint(), "separate": separate()}.items():
        model = save_model(pair, folder / name / "hf")
        export_tokenizer(pair, folder / name / "ct2", "ctranslate2", model, quantization="int8")
    return folder


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals / "joint", tmp_path / "joint")


def change(path, **settings):
    write(path, json.dumps(json.loads(path.read_text()) | settings, indent=2))


@pytest.mark.parametrize("kind", ["hf", "ct2"])
def test_our_own_folders_pass_whole_and_others_do_not(originals, kind):
    for name, pair in {"joint": joint(), "separate": separate()}.items():
        verdict = verify(pair, originals / name / kind, texts=sample("de", "val"))
        assert (verdict.differences, verdict.unchecked) == ((), ())
        assert "the number of rows in the model's embeddings." in verdict.checked
    assert verify(on_sample(), originals / "joint" / kind)
    assert not verify(joint(), originals / "separate" / kind)
    assert not verify(separate(), originals / "joint" / kind)
    assert "another vocabulary" in str(verify(on_sample("raw"), originals / "joint" / kind))


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("tokenizer_config.json", {"eos_token": "</s>"}),
        ("tokenizer_config.json", {"added_tokens_decoder": {"800": {"content": "und"}}}),
        ("tokenizer_config.json", {"added_tokens_decoder": {"800": {"content": "<sep>"}}}),
        ("tokenizer.json", {"model": {"dropout": 0.5}}),
    ],
)
def test_what_only_the_stock_tokenizer_shows(folder, file, settings):
    path, lines = folder / "hf" / file, [*sample("de")[:100], "<sep> Hunde"]
    old = json.loads(path.read_text())
    change(path, **{k: old[k] | v if isinstance(v, dict) else v for k, v in settings.items()})
    stock = AutoTokenizer.from_pretrained(folder / "hf")
    assert (stock.eos_token_id, bare(stock, lines)) != (3, bare(joint(), lines))
    assert verify(joint(), folder / "hf").answer == "other IDs"


def test_a_saved_target_language_is_part_of_the_answer(tmp_path):
    pair = TranslationTokenizer(on_sample("bytes-tags"), tgt_lang="de")
    pair.save(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).encode("Ein") != pair.encode("Ein")
    assert "tgt_lang" in verify(pair, tmp_path).differences[0].cause


@pytest.mark.filterwarnings("ignore")
def test_an_added_token_that_ctranslate2_gets_in_another_spelling(tmp_path):
    tok = trained(sample("de"), 300, lowercase=True)
    tok.backend_tokenizer.add_tokens([AddedToken("NASA", normalized=False)])
    pair = TranslationTokenizer(tok)
    model = save_model(pair, tmp_path / "hf")
    assert verify(pair, export_tokenizer(pair, tmp_path / "ct2", "ctranslate2", model))

    tok = trained(sample("de"), 300, lowercase=True)
    tok.backend_tokenizer.add_tokens(["NASA"])
    pair = TranslationTokenizer(tok)
    with pytest.raises(MtvocabError, match=r"added tokens \['NASA'\] as they are spelled"):
        export_tokenizer(pair, tmp_path / "refused", "ctranslate2", model)
    assert not (tmp_path / "refused").exists()
    assert pair.tokenize("NASA") == ["nasa"]
    assert "['NASA']" in verify(pair, tmp_path / "ct2").differences[0].what


def test_strict_fails_where_something_was_left_out(folder):
    assert cli("verify", folder / "hf", folder / "hf", "--strict").status == 0
    (folder / "ct2" / "tokenizer.json").unlink()
    lenient, strict = (cli("verify", folder / "hf", folder / "ct2", *s) for s in ([], ["--strict"]))
    first_line = lenient.out.splitlines()[0]
    assert first_line.endswith("no difference found, but not checked: how text is cut.")
    assert (lenient.status, strict.status, strict.out) == (0, 1, lenient.out)


@pytest.mark.parametrize(
    ("file", "settings", "said"),
    [
        ("hf/config.json", {"decoder_start_token_id": 0}, "is 0, not 2"),
        ("hf/generation_config.json", {"eos_token_id": 2}, "is 2, not 3"),
        ("hf/config.json", {"vocab_size": 809}, "is 809, not 800"),
        ("ct2/config.json", {"add_source_eos": False}, '`"add_source_eos": true`'),
        ("ct2/config.json", {"decoder_start_token": "<eos>"}, '"<bos>"'),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(folder, file, settings, said):
    change(folder / file, **settings)
    [difference] = verify(joint(), (folder / file).parent).differences
    path, _, line = difference.place.rpartition(":")
    assert path == str(folder / file)
    assert next(iter(settings)) in (folder / file).read_text().splitlines()[int(line) - 1]
    assert said in difference.cause + difference.remedy


def test_a_tokenizer_that_stock_transformers_would_run_otherwise(folder):
    assert "source_eos" in str(
        verify(TranslationTokenizer(on_sample(), source_eos=False), folder / "hf")
    )
    change(folder / "hf" / "tokenizer_config.json", split_special_tokens=False)
    assert '"split_special_tokens": true' in verify(joint(), folder / "hf").differences[0].remedy
    change(folder / "hf" / "tokenizer_config.json", split_special_tokens=True)
    change(folder / "hf" / "tokenizer.json", normalizer={"type": "Lowercase"})
    assert "normalises otherwise" in verify(joint(), folder / "hf").differences[0].cause


def test_weights_of_another_size_are_found_without_the_manifest(folder, originals):
    shutil.copy(originals / "separate" / "hf" / "model.safetensors", folder / "hf")
    shutil.copy(originals / "separate" / "ct2" / "model.bin", folder / "ct2")
    (folder / "ct2" / "mtvocab-export.json").unlink()
    [difference] = verify(joint(), folder / "ct2").differences
    assert "encoder/embeddings_0/weight has 500 rows for 800 source tokens" in difference.what
    assert "decoder/embeddings/weight has 400 rows for 800 target tokens" in difference.what
    # The rule of `check_model` names a side only if the tokenizer has two vocabularies.
    [difference] = verify(joint(), folder / "hf").differences
    assert "encoder.embed_tokens.weight has 500 rows for 800 tokens" in difference.what
    assert "decoder.embed_tokens.weight has 400 rows for 800 tokens" in difference.what


def test_weights_of_the_same_size_from_another_export_are_noticed(folder, tmp_path):
    other = TranslationTokenizer(on_sample("raw"))
    export_tokenizer(other, tmp_path / "ct2", "ctranslate2", save_model(other, tmp_path / "hf"))
    shutil.copy(tmp_path / "ct2" / "model.bin", folder / "ct2")
    [difference] = verify(joint(), folder / "ct2").differences
    assert "['model.bin'] are not from the same run" in difference.what


def test_what_a_folder_lacks_is_not_checked(tmp_path):
    T5Config(vocab_size=800, eos_token_id=3, decoder_start_token_id=2).save_pretrained(tmp_path)
    report = str(verify(joint(), tmp_path))
    assert "no difference found" in report
    assert "has no tokenizer.json" in report
    assert "Not checked: the model's rows" in report


@pytest.mark.parametrize("file", ["hf/model.safetensors", "ct2/model.bin"])
def test_weights_that_are_cut_short(folder, file):
    write(folder / file, (folder / file).read_bytes()[:200])
    with pytest.raises(MtvocabError, match="damaged"):
        verify(joint(), (folder / file).parent)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pipeline", ["bytes-tags", "suffix-tags"])
@pytest.mark.parametrize("toolkit", ["sentencepiece", "marian"])
def test_exports_pass(tmp_path, toolkit, pipeline):
    export_tokenizer(on_sample(pipeline), tmp_path, toolkit)
    assert verify(on_sample(pipeline), tmp_path).differences == ()
    assert not verify(on_sample(), tmp_path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("toolkit", ["sentencepiece", "marian"])
def test_text_is_compared_with_a_model_that_fuses_unknowns(tmp_path, toolkit):
    export_tokenizer(on_sample(), tmp_path, toolkit)
    verdict = verify(on_sample(), tmp_path, texts=sample("de"))
    assert verdict.answer == "the same IDs"
    assert "are cut, by SentencePiece itself" in verdict.checked[-1]
    assert "unknown characters can get other IDs" in " ".join(verdict.notes)

    lowercasing = copy.deepcopy(on_sample())
    lowercasing.backend_tokenizer.normalizer = normalizers.Lowercase()
    [difference] = verify(lowercasing, tmp_path).differences
    assert "normalises otherwise" in difference.cause


@pytest.mark.filterwarnings("ignore")
def test_fairseqs_order_of_the_specials_is_a_note(tmp_path):
    export_tokenizer(on_sample("bytes-tags"), tmp_path, "fairseq")
    assert (verdict := verify(on_sample("bytes-tags"), tmp_path))
    assert "<s> 0, <pad> 1, </s> 2 and <unk> 3" in verdict.notes[0]


def test_single_files(tmp_path):
    tok = on_sample("suffix-tags")
    tok.save(tmp_path / "tok")
    assert verify(tok, tmp_path / "tok" / "tokenizer.json")
    export_tokenizer(tok, tmp_path / "eole")
    verdict = verify(tok, tmp_path / "eole" / "joint.vocab")
    assert (bool(verdict), "how EOLE itself cuts text" in verdict.unchecked[0]) == (True, True)

    trained(sample("de") + sample("en"), 700).save(tmp_path / "small.json")
    assert "it has 700 tokens, not 800" in str(verify(on_sample(), tmp_path / "small.json"))
    result = cli("verify", tmp_path / "tok", tmp_path / "absent")
    assert (result.status, "no such file" in result.err) == (1, True)
    with pytest.raises(MtvocabError, match="Expected the path"):
        verify(tok, tok)


def test_our_tokenizer_can_be_given_by_its_place(folder):
    for place in (folder / "hf", str(folder / "hf" / "tokenizer.json")):
        assert verify(place, folder / "ct2") == verify(joint(), folder / "ct2")


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.external
def test_opus_mt_against_itself_a_copy_and_a_changed_copy(tmp_path):
    opus = shared("opus-mt-fr-en")
    same = copy_with_swapped_tokens(opus, tmp_path / "same", "▁the", "▁the")
    changed = copy_with_swapped_tokens(opus, tmp_path / "changed", "▁le", "▁la")
    stock, other = map(AutoTokenizer.from_pretrained, (opus, changed))
    [here], [there] = (bare(tok, ["le"])[0] for tok in (stock, other))
    assert here != there
    assert verify(opus, opus).differences == ()
    verdict = verify(opus, same, texts=LINES)
    assert verdict.differences == ()
    assert "lines of target text are cut, by AutoTokenizer itself" in verdict.checked[-1]
    done = cli("verify", opus, changed)
    assert (done.status, f"'▁le' is {here} here and {there} there" in done.out) == (1, True)


@pytest.mark.parametrize("name", ["m.model", "m.spm"])
def test_a_lone_sentencepiece_model_against_itself_and_changed_copies(tmp_path, name):
    model = write(tmp_path / name, sentencepiece_model())
    assert "the same IDs" in succeed("verify", model, model, "--strict").out
    assert verify(processor(sentencepiece_model()), model, texts=LINES).answer == "the same IDs"

    swapped, reranked = (ModelProto.FromString(sentencepiece_model()) for _ in range(2))
    first, second = swapped.pieces[10], swapped.pieces[11]
    first.piece, second.piece = second.piece, first.piece
    for piece in reranked.pieces[3:200]:
        piece.score = -200 - piece.score
    for changed, said in ((swapped, "is 10 here and 11 there"), (reranked, "other merges")):
        data = changed.SerializeToString()
        assert processor(data).encode(LINES) != processor(sentencepiece_model()).encode(LINES)
        verdict = verify(model, write(tmp_path / f"changed-{name}", data))
        assert (verdict.answer, said in str(verdict)) == ("other IDs", True)


def test_somebody_elses_tokenizer_json_against_itself_and_a_changed_copy(checkpoint, tmp_path):
    file = checkpoint("chat") / "tokenizer.json"
    assert verify(file, file).answer == "the same IDs"
    changed = Tokenizer.from_file(str(file))
    assert verify(changed, file).answer == "the same IDs"
    changed.normalizer = normalizers.Lowercase()
    changed.save(str(tmp_path / "changed.json"))
    [difference] = verify(file, tmp_path / "changed.json").differences
    assert "normalises otherwise" in difference.cause


@pytest.mark.parametrize("toolkit", ["eole", "fairseq"])
def test_a_toolkit_that_cannot_hold_somebody_elses_ids_is_refused(tmp_path, toolkit):
    export_tokenizer(on_sample("bytes-tags"), tmp_path, toolkit)
    with pytest.raises(MtvocabError, match=r"is none of them.* `mtvocab import` the tokenizer"):
        verify(processor(sentencepiece_model()), tmp_path)
