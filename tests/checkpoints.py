"""Small checkpoints of each pretrained family, and how an edit of any checkpoint is judged."""

import json
import shutil

import sentencepiece
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from support import ntrex, sample, shared, succeed, tiny_model, write
from toolkit_support import sentencepiece_model

CHAT = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if tools %}{{ 'Werkzeuge: einem' }}{% endif %}"
    "{% if add_generation_prompt %}<|start|>assistant Fahrrad\n{% endif %}"
)


def piece_model(kind, **options):
    return sentencepiece_model(vocab_size=700, model_type=kind, **options)


def _fairseq_pieces(kind):
    model = sentencepiece.SentencePieceProcessor(model_proto=piece_model(kind))
    learned = [(model.id_to_piece(id_), model.get_score(id_)) for id_ in range(3, len(model))]
    return [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")] + learned


def _fairseq_ids():
    return {piece: id_ for id_, (piece, _) in enumerate(_fairseq_pieces("bpe"))}


def _nllb(folder):
    ids = _fairseq_ids()
    merges = [(p[:n], p[n:]) for p in ids for n in range(1, len(p)) if {p[:n], p[n:]} <= ids.keys()]
    tok = hf.NllbTokenizer(ids, merges, src_lang="deu_Latn", tgt_lang="eng_Latn")
    model = tiny_model(hf.M2M100Config, vocab_size=len(tok) + 2)
    model.generation_config.forced_bos_token_id = tok.convert_tokens_to_ids("eng_Latn")
    return tok, model


def _m2m100(folder):
    vocab = write(folder / "vocab.json", json.dumps(_fairseq_ids()))
    pieces = write(folder / "sentencepiece.bpe.model", piece_model("bpe"))
    codes = list(hf.M2M100Tokenizer(str(vocab), str(pieces)).lang_token_to_id)
    tok = hf.M2M100Tokenizer(str(vocab), str(pieces), "de", "en", additional_special_tokens=codes)
    model = tiny_model(hf.M2M100Config, vocab_size=len(tok) + tok.num_madeup_words)
    model.generation_config.forced_bos_token_id = tok.get_lang_id("en")
    return tok, model


def _mbart50(folder):
    pieces = _fairseq_pieces("unigram")
    tok = hf.MBart50Tokenizer([pieces[3], pieces[0], pieces[2], *pieces[4:]], src_lang="de_DE")
    tok.tgt_lang = "en_XX"
    settings = {"decoder_start_token_id": 2, "tokenizer_class": "MBart50Tokenizer"}
    model = tiny_model(hf.MBartConfig, vocab_size=len(tok), **settings)
    model.config.normalize_before = True  # as the published config has it, for CTranslate2
    model.generation_config.forced_bos_token_id = tok.lang_code_to_id["en_XX"]
    return tok, model


def _opus(folder):
    shutil.copytree(shared("opus-mt-fr-en"), folder, dirs_exist_ok=True, copy_function=shutil.copy)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o755)
    config = hf.AutoConfig.from_pretrained(folder)
    kept = {k: v for k, v in config.to_dict().items() if k.endswith(("_token_id", "vocab_size"))}
    model = tiny_model(hf.MarianConfig, d_model=16, **kept)
    model.generation_config = hf.GenerationConfig.from_pretrained(folder)
    return hf.AutoTokenizer.from_pretrained(folder), model


def _t5(folder):
    pieces = _fairseq_pieces("unigram")
    sentinels = [(f"<extra_id_{n}>", 0.0) for n in reversed(range(10))]
    tok = hf.T5Tokenizer([*pieces[1:], *sentinels], extra_ids=10, model_max_length=77)
    write(folder / "spiece.model", piece_model("unigram"))
    config = hf.T5Config(
        vocab_size=len(tok) + 7,
        **{"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        decoder_start_token_id=0,
        task_specific_params={"translation": {"prefix": "Gitarre spielen: "}},
    )
    return tok, hf.T5ForConditionalGeneration(config)


def _chat(folder):
    """Byte-level and untied, in bfloat16, with its special tokens after the learned ones."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1200, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(sample("de") + sample("en"), trainer)
    backend.add_special_tokens(["<|start|>", "<|end|>", "<|pad|>"])
    framing = processors.TemplateProcessing("<|start|> $A", special_tokens=[("<|start|>", 1200)])
    backend.post_processor = processors.Sequence([processors.ByteLevel(), framing])
    named = {"bos_token": "<|start|>", "eos_token": "<|end|>", "pad_token": "<|pad|>"}
    tok = hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, chat_template=CHAT, padding_side="left", **named
    )
    config = hf.LlamaConfig(
        vocab_size=len(tok),
        **{"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1},
        **{f"{key}_id": getattr(tok, f"{key}_id") for key in named},
        num_attention_heads=2,
        tie_word_embeddings=False,
    )
    return tok, hf.LlamaForCausalLM(config).to(torch.bfloat16)


def _encoder(folder):
    tok = hf.XLMRobertaTokenizer([*_fairseq_pieces("unigram"), ("<mask>", 0.0)])
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = hf.XLMRobertaConfig(vocab_size=len(tok), num_hidden_layers=1, **sizes)
    model = hf.XLMRobertaForMaskedLM(config)
    torch.nn.init.normal_(model.lm_head.bias)
    return tok, model


FAMILIES = {
    "nllb": _nllb,
    "m2m100": _m2m100,
    "mbart50": _mbart50,
    "opus": _opus,
    "t5": _t5,
    "chat": _chat,
    "encoder": _encoder,
}


def save_checkpoint(family, folder):
    folder.mkdir()
    hf.set_seed(0)
    tok, model = FAMILIES[family](folder)
    if family != "opus":
        tok.save_pretrained(folder)
    model.save_pretrained(folder, max_shard_size="100KB" if family == "chat" else "1GB")
    return folder


def load(folder):
    """The tokenizer and the model, as the stock classes load them."""
    config = hf.AutoConfig.from_pretrained(folder)
    auto = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    auto = hf.AutoModelForMaskedLM if config.model_type == "xlm-roberta" else auto
    return hf.AutoTokenizer.from_pretrained(folder), auto.from_pretrained(folder, dtype="auto")


def cuts(tok, lines, argument="text"):
    rows = tok(**{argument: lines}, verbose=False)["input_ids"]
    return [tok.convert_ids_to_tokens(row) for row in rows]


def logits(tok, model, line, tokens):
    """What the model gives to `tokens` on reading `line`."""
    batch = tok(line, return_tensors="pt", return_token_type_ids=False)
    if model.config.is_encoder_decoder:
        batch["labels"] = batch["input_ids"]
    with torch.no_grad():
        return model(**batch).logits[0, :, tok.convert_tokens_to_ids(tokens)].float()


def settings_as_tokens(tok, model):
    """Every setting of the configs, with tokens in place of IDs."""

    def named(value):
        if isinstance(value, list):
            return list(map(named, value))
        return value if value is None else tok.convert_ids_to_tokens(value)

    configs = [model.config, *([model.generation_config] if model.can_generate() else [])]
    return [
        {
            key: named(value) if key.endswith(("_token_id", "_words_ids")) else value
            for key, value in config.to_dict().items()
            if not key.endswith(("vocab_size", "_name_or_path", "transformers_version"))
        }
        for config in configs
    ]


def assert_same_checkpoint(old, new, line):
    """Judge what neither edit may change. `line` is cut the same by both."""
    (old_tok, old_model), (new_tok, new_model) = old, new
    assert (type(new_tok), type(new_model)) == (type(old_tok), type(old_model))
    for name in ("special_tokens_map", "chat_template", "model_max_length", "padding_side"):
        assert getattr(new_tok, name) == getattr(old_tok, name)
    assert sorted(new_tok.get_vocab().values()) == list(range(len(new_tok)))
    assert new_model.dtype == old_model.dtype
    assert settings_as_tokens(*new) == settings_as_tokens(*old)

    rows, kept = old_model.get_input_embeddings().num_embeddings, new_tok.get_vocab()
    both = [token for token, id_ in old_tok.get_vocab().items() if token in kept and id_ < rows]
    assert cuts(new_tok, [line]) == cuts(old_tok, [line])
    close = {"atol": 1e-3, "rtol": 1e-2 if new_model.dtype == torch.bfloat16 else 1e-4}
    torch.testing.assert_close(logits(*new, line, both), logits(*old, line, both), **close)

    if new_model.can_generate():  # kept to the tokens that both have, both write the same
        written = []
        for tok, model in (old, new):
            allowed = tok.convert_tokens_to_ids(both)
            ids = model.generate(
                **tok(line, return_tensors="pt", return_token_type_ids=False),
                **{"max_new_tokens": 5, "min_length": 0, "num_beams": 1, "do_sample": False},
                prefix_allowed_tokens_fn=lambda *_, allowed=allowed: allowed,
            )
            written.append(tok.convert_ids_to_tokens(ids[0].tolist()))
        assert written[0] == written[1]


def extend_by_russian(original, tmp_path, add, *options):
    """Extend a checkpoint with the command, judge the result, and return what was printed."""
    russian, english, out = ntrex("ru"), sample("en"), tmp_path / "extended"
    text = write(tmp_path / "train.ru", "\n".join(russian[:1800]))
    arguments = ["--lang", f"ru={text}", "--add", add, "--out", out, "--with-model", *options]
    printed = succeed("extend", original, *arguments).out
    (old_tok, _), (new_tok, new_model) = old, new = load(original), load(out)
    assert_same_checkpoint(old, new, english[0])

    old_ids, new_ids = old_tok.get_vocab(), new_tok.get_vocab()
    assert len(new_ids) == len(old_ids) + add
    moved = {token for token, id_ in old_ids.items() if new_ids[token] != id_}
    may_move = {"<pad>"} if hasattr(old_tok, "spm_target") else set()
    assert moved == may_move.union(getattr(old_tok, "lang_token_to_id", ()))
    assert ("Every old ID is kept." in printed) == (not moved)
    both = zip(cuts(old_tok, english), cuts(new_tok, english), strict=True)
    assert [before for before, after in both if before != after] == []

    before, after = (cuts(tok, russian[1800:]) for tok in (old_tok, new_tok))
    if not any(old_tok.unk_token in row for row in before):
        assert sum(map(len, after)) < sum(map(len, before))
    plain = [line for line in russian[:300] if all(c.isalpha() or c in " ," for c in line[:-1])]
    plain = [line[:-1] for line in plain if line == " ".join(line.split())]
    back = new_tok.batch_decode(new_tok(plain)["input_ids"], skip_special_tokens=True)
    assert len(plain) > 20
    assert [line.strip() for line in back] == plain
    assert new_model.get_input_embeddings().weight.isfinite().all()
    assert succeed("verify", out, out).status == 0
    return printed


def shrink_to(original, tmp_path, lines):
    """Shrink a checkpoint with the command, judge the result, and return what was printed."""
    text, out = write(tmp_path / "text", "\n".join(lines)), tmp_path / "shrunk"
    printed = succeed("shrink", original, text, "--out", out, "--with-model", "--only-used").out
    (old_tok, _), (new_tok, new_model) = old, new = load(original), load(out)
    assert_same_checkpoint(old, new, lines[0])

    old_ids, new_ids = old_tok.get_vocab(), new_tok.get_vocab()
    assert len(new_ids) < 0.9 * len(old_ids)
    assert sorted(new_ids, key=new_ids.get) == sorted(new_ids, key=old_ids.get)
    assert new_ids.keys() >= {*old_tok.get_added_vocab(), *(t for t in old_ids if len(t) == 1)}
    assert cuts(new_tok, lines) == cuts(old_tok, lines)
    assert cuts(new_tok, lines, "text_target") == cuts(old_tok, lines, "text_target")
    other = [*sample("de", "val")[:50], "Ünd 7 «Zebras»!"]
    if not hasattr(old_tok, "spm_target"):  # whose two models lack each other's characters
        old_back, new_back = (
            tok.batch_decode(tok(other)["input_ids"]) for tok in (old_tok, new_tok)
        )
        assert new_back == old_back
    assert new_model.get_input_embeddings().num_embeddings <= len(new_ids) + 8
    assert succeed("verify", out, out).status == 0
    return printed
