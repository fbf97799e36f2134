"""An edited checkpoint has all that the original had, and says what it lacks."""

import json
import math
import shutil

import pytest
import sentencepiece
import sentencepiece.sentencepiece_model_pb2
import torch
import transformers as hf

from checkpoints import load, piece_model, save_checkpoint
from mtvocab import MtvocabError, extend_tokenizer, shrink_tokenizer, token_changes
from support import SAMPLE, cli, files_in, sample, succeed, write
from toolkit_support import processor

ENGLISH, GERMAN = SAMPLE / "train.en", SAMPLE / "train.de"
RUSSIAN = ["Собака бежит по лугу в 2018 году.", "Женщины сидят на скамейке в парке."] * 9


def shrink(folder, out, *options):
    return succeed("shrink", folder, ENGLISH, "--only-used", "--out", out, *options).out


def change(path, **settings):
    write(path, json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def chat(tmp_path):
    return save_checkpoint("chat", tmp_path / "chat")


@pytest.fixture
def llama(tmp_path):
    options = {"byte_fallback": True, "split_digits": True, "normalization_rule_name": "identity"}
    write(tmp_path / "llama" / "tokenizer.model", piece_model("bpe", **options))
    tok = hf.LlamaTokenizer.from_pretrained(tmp_path / "llama")
    tok.add_special_tokens({"pad_token": "<|pad|>"})
    tok.save_pretrained(tmp_path / "llama")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = hf.LlamaConfig(vocab_size=len(tok), num_hidden_layers=1, **sizes)
    hf.LlamaForCausalLM(config).save_pretrained(tmp_path / "llama")
    return tmp_path / "llama"


def test_other_files_are_copied_edited_or_named(chat, tmp_path):
    copied = ["LICENSE", "README.md", "modules.json", "preprocessor_config.json"]
    copied += ["1_Pooling/config.json", "2_Dense/model.safetensors"]
    for name in [*copied, "optimizer.pt", "onnx/model.onnx", "merges.txt", ".git/HEAD"]:
        write(chat / name, '{"size":  1}')
    write(chat / "processor_config.json", '{"image_token_id": 1202}')
    printed = shrink(chat, tmp_path / "out", "--with-model")
    files = files_in(tmp_path / "out")
    assert [files[name] for name in copied] == [b'{"size":  1}'] * len(copied)
    pad = load(tmp_path / "out")[0].pad_token_id
    assert json.loads(files["processor_config.json"]) == {"image_token_id": pad} != 1202
    assert "old vocabulary: merges.txt, onnx/, optimizer.pt.\n" in printed
    assert not {"optimizer.pt", "onnx/model.onnx", ".git/HEAD"} & files.keys()


def test_tokenizer_model_cuts_as_the_stock_class_does_after_both_edits(llama, tmp_path):
    text = write(tmp_path / "text", "\n".join(sample("de", "val") * 2 + RUSSIAN * 40))
    succeed("extend", llama, "--src", text, "--add", 90, "--with-model", "--out", tmp_path / "a")
    succeed("shrink", tmp_path / "a", text, "--vocab-size", 750, "--out", tmp_path / "b")
    lines = [*sample("de"), *sample("en", "val"), *RUSSIAN[:2], "Парк на лугу"]
    for folder in (llama, tmp_path / "a", tmp_path / "b"):
        stock, own = hf.AutoTokenizer.from_pretrained(folder), folder / "tokenizer.model"
        rows = stock(lines, add_special_tokens=False)["input_ids"]
        assert sentencepiece.SentencePieceProcessor(str(own)).encode(lines) == rows
    added = token_changes(llama, tmp_path / "a").added
    assert len(added) == 90
    assert not any(char.isdigit() for token in added if len(token) > 1 for char in token)


def test_a_step_that_the_class_ignores_stays_in_the_file(chat, tmp_path):
    change(chat / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    steps = [{"type": "Digits", "individual_digits": True}]
    steps += [json.loads((chat / "tokenizer.json").read_text())["pre_tokenizer"]]
    change(chat / "tokenizer.json", pre_tokenizer={"type": "Sequence", "pretokenizers": steps})
    assert "Digits" not in str(load(chat)[0].backend_tokenizer.pre_tokenizer)
    shrink(chat, tmp_path / "out")
    saved = json.loads((tmp_path / "out" / "tokenizer.json").read_text())
    assert saved["pre_tokenizer"]["pretokenizers"] == steps


@pytest.mark.external
def test_the_fix_for_mistrals_pattern_can_still_be_asked_for(chat, tmp_path):
    spec = json.loads((chat / "tokenizer.json").read_text())
    vocab = spec["model"]["vocab"] | {
        token["content"]: token["id"] for token in spec["added_tokens"]
    }
    vocab |= {f"filler{id_}": id_ for id_ in range(len(vocab), 100_100)}  # it needs that many
    change(chat / "tokenizer.json", model=spec["model"] | {"vocab": vocab})
    config = hf.MistralConfig.from_dict(load(chat)[1].config.to_dict() | {"model_type": "mistral"})
    config.vocab_size = len(vocab)
    for path in chat.glob("model*"):
        path.unlink()
    hf.MistralForCausalLM(config).save_pretrained(chat)
    change(chat / "config.json", transformers_version="4.50.0")
    succeed("extend", chat, "--symbols", "<b>", "--with-model", "--out", tmp_path / "out")
    fixed = hf.AutoTokenizer.from_pretrained(tmp_path / "out", fix_mistral_regex=True)
    assert r"\p{Lu}" in fixed.backend_tokenizer.to_str()


def test_ids_in_tables_and_parts_follow_without_weights(chat, tmp_path):
    for path in chat.glob("model*"):
        path.unlink()
    change(chat / "generation_config.json", lang_to_id={"<|end|>": 1201})
    parts = {"text_config": {"vocab_size": 1203, "pad_token_id": 1202}}
    change(chat / "config.json", task_specific_params={"a": {"forced_bos_token_id": 1200}}, **parts)
    shrink(chat, tmp_path / "out")
    size = len(hf.AutoTokenizer.from_pretrained(tmp_path / "out"))
    files = {k: json.loads(v) for k, v in files_in(tmp_path / "out").items() if "config" in k}
    assert files["generation_config.json"]["lang_to_id"] == {"<|end|>": size - 2} != 1201
    assert files["config.json"]["text_config"] == {"vocab_size": size, "pad_token_id": size - 1}
    assert files["config.json"]["task_specific_params"] == {"a": {"forced_bos_token_id": size - 3}}


def test_the_bits_per_byte_are_those_of_the_saved_models(llama, tmp_path):
    lines = sample("de", "val")[:20]
    texts = ["--src", GERMAN, "--val-src", write(tmp_path / "val", "\n".join(lines))]
    printed = succeed(
        "extend", llama, *texts, "--add", 99, "--with-model", "--out", tmp_path / "a"
    ).out

    def bits_per_byte(tok, model):
        rows = [[tok.bos_token_id, *tok.encode(line, add_special_tokens=False)] for line in lines]
        batches = [torch.tensor([row]) for row in rows]
        nats = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in batches)
        return f"{nats / math.log(2) / len(''.join(lines).encode()):.2f}"

    [row] = [line for line in printed.splitlines() if line.startswith("src (validation)")]
    assert row.endswith(" -> ".join(bits_per_byte(*load(f)) for f in (llama, tmp_path / "a")))
    assert "it needs training" in printed


def test_a_translation_model_scores_targets_that_have_sources(tmp_path):
    folder, options = save_checkpoint("nllb", tmp_path / "m"), ["--only-used", "--with-model"]
    both = succeed(
        "shrink", folder, "--src", GERMAN, "--tgt", ENGLISH, *options, "--out", tmp_path / "a"
    )
    rows = {line[:3]: line.count("->") for line in both.out.splitlines() if "(held out)" in line}
    assert rows == {"src": 3, "tgt": 4}
    assert "Bits per byte" not in shrink(folder, tmp_path / "b", "--with-model")


def test_the_tokens_can_be_listed(chat, tmp_path):
    listed = [
        line.split(" ", 2) for line in shrink(chat, tmp_path / "out", "--list-tokens").split("\n")
    ]
    old, new = (hf.AutoTokenizer.from_pretrained(f).get_vocab() for f in (chat, tmp_path / "out"))
    changes = token_changes(chat, tmp_path / "out")
    gone = {token: id_ for token, id_ in old.items() if token not in new}
    assert {json.loads(row[2]): int(row[1]) for row in listed if row[0] == "-"} == gone
    assert changes == ({}, gone, {old[token]: id_ for token, id_ in new.items()})
    assert gone


def test_an_extension_by_nothing_asks_for_nothing(chat, tmp_path):
    printed = succeed("extend", chat, "--src", ENGLISH, "--out", tmp_path / "out").out
    assert "Added 0 tokens" in printed
    assert "model" not in printed.partition("Saved to")[2].partition("\n")[2]
    assert "training" not in printed


@pytest.mark.parametrize("options", [[], ["--with-model"]])
def test_whisper_is_refused_at_once(chat, tmp_path, options):
    change(chat / "config.json", architectures=["WhisperForConditionalGeneration"])
    result = cli("shrink", chat, ENGLISH, "--out", tmp_path / "out", *options)
    assert (result.status, "does not read text" in result.err) == (1, True)


def test_a_class_name_of_long_ago(tmp_path):
    folder = save_checkpoint("t5", tmp_path / "t5")
    change(folder / "config.json", architectures=["T5WithLMHeadModel"])
    assert "The model came along" in shrink(folder, tmp_path / "out", "--with-model")


def test_what_the_configs_name_stays_through_two_shrinkings_and_a_cache_dir(tmp_path):
    folder = save_checkpoint("t5", tmp_path / "t5")
    word = load(folder)[0].convert_tokens_to_ids("▁Frau")
    change(folder / "generation_config.json", force_words_ids=[[word]])
    repository = tmp_path / "cache" / "models--someone--t5"
    shutil.copytree(folder, repository / "snapshots" / ("a" * 40))
    write(repository / "refs" / "main", "a" * 40)
    new = old = hf.AutoTokenizer.from_pretrained("someone/t5", cache_dir=tmp_path / "cache")
    for lines in (sample("en"), ["A dog"]):
        new = shrink_tokenizer(new, lines, only_used=True, verbose=False)
        assert new.tokenize("Gitarre spielen: Frau") == old.tokenize("Gitarre spielen: Frau")


def test_strings_that_a_chat_template_joins_stay(chat):
    old = load(chat)[0]
    old.chat_template = "{% if tools %}{{ ' ein' + 'em' }}{% endif %}"
    new = shrink_tokenizer(old, ["A dog"], only_used=True, verbose=False)
    assert new.tokenize(" einem") == ["Ġeinem"]


def test_new_ranks_are_distinct_beside_a_very_low_score():
    model = sentencepiece.sentencepiece_model_pb2.ModelProto.FromString(piece_model("bpe"))
    model.pieces[-1].score = -1e9
    old = processor(model.SerializeToString())
    new = extend_tokenizer(old, RUSSIAN, 70, verbose=False)
    scores = [new.get_score(id_) for id_ in range(len(old), len(new))]
    assert scores == sorted(set(scores), reverse=True)


@pytest.mark.filterwarnings("ignore:The text gave only")
def test_both_cases_of_a_letter_come_and_a_removed_character_is_refused(tmp_path):
    old = load(save_checkpoint("t5", tmp_path / "t5"))[0]
    new = extend_tokenizer(old, ["щука"], verbose=False)
    assert new.decode(new.encode("Щука"), skip_special_tokens=True) == "Щука"
    with pytest.raises(MtvocabError, match=r"'\\n' cannot get a token"):
        extend_tokenizer(old, required_characters="\n")


def test_a_tokenizer_that_cuts_at_vowel_signs_is_named_as_the_cause(chat):
    with pytest.warns(UserWarning, match="cuts words at every vowel sign"):
        extend_tokenizer(chat, ["किताब मेरी है"] * 9, 200, verbose=False)
