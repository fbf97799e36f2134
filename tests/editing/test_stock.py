"""Every family is extended and shrunk, and judged as the stock classes load it again."""

import json
import pickle

import ctranslate2
import pytest
import transformers as hf
from datasets import Dataset

from checkpoints import FAMILIES, cuts, extend_by_russian, load, shrink_to
from mtvocab import MtvocabError, MtvocabWarning, adapt_model, extend_tokenizer, shrink_tokenizer
from support import files_in, multi30k, ntrex, sample, succeed

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def convert(folder, out):
    ctranslate2.converters.TransformersConverter(str(folder)).convert(str(out))
    return out


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.external
def test_extending(checkpoint, family, tmp_path):
    printed = extend_by_russian(checkpoint(family), tmp_path, 400)
    for part in ("Added 400", "Parameters", "Megabytes", "Tokens per word", "Lines changed"):
        assert part in printed
    convert(tmp_path / "extended", tmp_path / "ct2")


@pytest.mark.parametrize("family", FAMILIES)
def test_shrinking(checkpoint, family, tmp_path):
    assert "cut as before" in shrink_to(checkpoint(family), tmp_path, sample("en")[:200])
    convert(tmp_path / "shrunk", tmp_path / "ct2")
    files = files_in(tmp_path / "shrunk")
    assert "merges.txt" not in files
    assert ("model.safetensors.index.json" in files) == (family == "chat")
    assert not any(b"mtvocab-" in content for content in files.values())  # no scratch path


@pytest.mark.parametrize("family", ["nllb", "m2m100", "mbart50", "opus", "t5"])
@pytest.mark.external
def test_an_edited_checkpoint_trains_with_the_stock_tools(checkpoint, family, tmp_path):
    old, model = load(checkpoint(family))
    before = old.get_vocab(), cuts(old, ntrex("ru")[:5])
    russian, english = ntrex("ru")[:200], ntrex("en")[:200]
    bigger = extend_tokenizer(old, russian, 200, verbose=False)
    new = shrink_tokenizer(bigger, russian + english, verbose=False, only_used=True)
    assert (old.get_vocab(), cuts(old, russian[:5])) == before
    assert adapt_model(model, old, new) is model
    assert cuts(pickle.loads(pickle.dumps(new)), russian) == cuts(bigger, russian)

    data = Dataset.from_dict({"en": english[:8], "ru": russian[:8]}).map(
        lambda rows: new(rows["en"], text_target=rows["ru"], truncation=True, max_length=30),
        batched=True,
        remove_columns=["en", "ru"],
    )
    arguments = hf.Seq2SeqTrainingArguments(tmp_path, max_steps=4, learning_rate=0.01, use_cpu=True)
    collator = hf.DataCollatorForSeq2Seq(new, model)
    trainer = hf.Seq2SeqTrainer(model, arguments, collator, data, data, processing_class=new)
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    trainer.save_model()
    assert cuts(load(tmp_path)[0], russian) == cuts(new, russian)


@pytest.mark.parametrize("family", FAMILIES)
def test_new_tokens_can_be_produced_and_start_from_their_old_pieces(checkpoint, family):
    old, model = load(checkpoint(family))
    french, rows = multi30k("fr", "val"), model.get_input_embeddings().weight.clone()
    side = "tgt" if family == "opus" else None
    new = extend_tokenizer(old, french, 150, side=side, verbose=False)
    added = new.get_vocab().keys() - old.get_vocab().keys()
    used = {token for row in cuts(new, french, "text_target") for token in row}
    assert len(added - used) < 0.3 * len(added) == 45  # the others are steps to longer ones
    if new.is_fast:
        assert all(len(new.backend_tokenizer.model.tokenize(token)) == 1 for token in added)

    new_rows = adapt_model(model, old, new).get_input_embeddings().weight
    word = max(t for t in added & used if t[0] in "▁Ġ" and t[1:].isascii() and t[1:].isalpha())
    text = " " + word[1:] if family == "chat" else word[1:]
    pieces = old(text_target=text, add_special_tokens=False)["input_ids"]
    assert len(pieces) > 1
    expected = rows[pieces].float().mean(0).to(rows.dtype)
    assert new_rows[new.convert_tokens_to_ids(word)].equal(expected)


@pytest.mark.parametrize(
    ("family", "code", "token", "related"),
    [
        ("nllb", "gsw_Latn", "gsw_Latn", "deu_Latn"),
        ("mbart50", "gsw_CH", "gsw_CH", "de_DE"),
        ("m2m100", "gsw", "__gsw__", "de"),
    ],
)
def test_a_new_language_code(checkpoint, family, code, token, related, tmp_path):
    options = ["--language-tags", code, "--start-from", f"{code}={related}", "--with-model"]
    warned = succeed("extend", checkpoint(family), *options, "--out", tmp_path).err
    tok, model = load(tmp_path)
    id_ = tok.convert_tokens_to_ids(token)
    if family == "m2m100":  # its class has a fixed table, and the warning says what to add
        assert f"lang_token_to_id[{token!r}] = {id_}" in warned
        tok.lang_code_to_token[code], tok.lang_token_to_id[token] = token, id_
    tok.src_lang = tok.tgt_lang = code
    batch = tok("Ein Hund", text_target="Ein Hund", return_tensors="pt")
    assert id_ != tok.unk_token_id
    assert batch["input_ids"][0, 0] == batch.pop("labels")[0, 0] == id_
    assert tok.decode(batch["input_ids"][0], skip_special_tokens=True) == "Ein Hund"
    assert model.generate(**batch, forced_bos_token_id=id_, max_new_tokens=3)[0, 1] == id_
    tok.src_lang = related
    rows = model.get_input_embeddings().weight
    assert rows[id_].equal(rows[tok("")["input_ids"][0]])


@pytest.mark.parametrize(("family", "code"), [("m2m100", "gsw"), ("mbart50", "gsw_CH")])
def test_a_class_with_a_fixed_table_takes_the_code_in_memory(checkpoint, family, code):
    old, model = load(checkpoint(family))
    old_codes = model.get_input_embeddings().weight[list(old.lang_code_to_id.values())].mean(0)
    with pytest.warns(MtvocabWarning, match="src_lang"):
        new = extend_tokenizer(old, {code: ["Grüezi"]}, language_tags="auto", verbose=False)
    new.src_lang = code
    assert new("Hund")["input_ids"][0] == new.lang_code_to_id[code]
    rows = adapt_model(model, old, new).get_input_embeddings().weight
    assert rows[new.lang_code_to_id[code]].allclose(old_codes, atol=1e-6)


def test_a_tag_for_opus_mt(checkpoint, tmp_path):
    succeed("extend", checkpoint("opus"), "--language-tags", "rus", "--out", tmp_path)
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    assert cuts(tok, [">>rus<< Un chien"])[0][:2] == [">>rus<<", "▁Un"]
    assert (tok.supported_language_codes[-1], tok.pad_token_id) == (">>rus<<", len(tok) - 1)
    assert (
        ">>rus<<" in shrink_tokenizer(tok, ["Un chien"], verbose=False, only_used=True).get_vocab()
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_symbols_keep_their_spaces_or_are_refused(checkpoint, family, tmp_path):
    old, line = load(checkpoint(family))[0], "Ein <b>Hund<b> und <b> Mann"
    if family == "nllb":  # it starts a word after every added token, and has no other kind
        with pytest.raises(MtvocabError, match="cannot keep the symbol '<b>'"):
            extend_tokenizer(old, symbols=["<b>"])
        return
    new = extend_tokenizer(old, [line] * 5, 5, symbols=["<b>"], verbose=False)
    shrink_tokenizer(new, ["Ein Hund und Mann"], verbose=False, only_used=True).save_pretrained(
        tmp_path
    )
    tok = hf.AutoTokenizer.from_pretrained(tmp_path)
    assert cuts(tok, [line])[0].count("<b>") == 3
    assert tok.decode(tok(line)["input_ids"], skip_special_tokens=True) == line
    assert not any("b>" in t for t in new.get_vocab().keys() - old.get_vocab().keys() - {"<b>"})


def test_what_a_prefix_or_a_chat_template_needs_stays(checkpoint):
    old = load(checkpoint("t5"))[0]
    new = shrink_tokenizer(old, ["A dog"], keep_alphabet=False, verbose=False, only_used=True)
    assert new.tokenize("Gitarre spielen: A dog") == old.tokenize("Gitarre spielen: A dog")

    old = load(checkpoint("chat"))[0]
    new = shrink_tokenizer(old, ["A dog"], keep_alphabet=False, verbose=False, only_used=True)
    chat = [{"role": role, "content": "A dog"} for role in ("system", "user")]
    options = {"tokenize": False, "add_generation_prompt": True, "tools": [{"name": "x"}]}
    text = old.apply_chat_template(chat, **options)
    assert "Ġeinem" in old.tokenize(text)
    assert new.tokenize(text) == old.tokenize(text)
    assert new.decode(new.encode("Zebra 🦓", add_special_tokens=False)) == "Zebra 🦓"


@pytest.mark.parametrize("family", ["opus", "m2m100", "t5", "chat"])
def test_shrinking_to_a_size_says_that_the_model_needs_training(checkpoint, family, capsys):
    old, english = load(checkpoint(family))[0], sample("en")
    size = len(shrink_tokenizer(old, english, verbose=False, only_used=True)) - 40
    new = shrink_tokenizer(old, english, size)
    assert len(new) == size
    assert "it needs training" in capsys.readouterr().err
    assert new.batch_decode(new(english)["input_ids"]) == old.batch_decode(
        old(english)["input_ids"]
    )


@pytest.mark.external
def test_opus_mts_french_model_learns_german_and_spares_its_french(checkpoint):
    old = load(checkpoint("opus"))[0]
    german, french = multi30k("de"), multi30k("fr")
    new = extend_tokenizer(old, {"de": german}, 2000, old_text=french, side="src", verbose=False)

    def per_word(tok):
        lines = multi30k("de", "val")
        return sum(len(row) - 1 for row in cuts(tok, lines)) / sum(len(x.split()) for x in lines)

    assert per_word(old) > 2.6
    assert per_word(new) <= 1.42
    for lines in (french[::5], multi30k("fr", "val")):
        changed = sum(a != b for a, b in zip(cuts(old, lines), cuts(new, lines), strict=True))
        assert changed < 0.02 * len(lines)
    assert new.spm_target.serialized_model_proto() == old.spm_target.serialized_model_proto()


def test_shrinking_one_of_opus_mts_models_leaves_the_other_whole(checkpoint):
    old = load(checkpoint("opus"))[0]
    new = shrink_tokenizer(old, multi30k("fr", "val"), side="src", verbose=False, only_used=True)
    assert len(new) < len(old) - 10_000
    assert cuts(new, ntrex("en"), "text_target") == cuts(old, ntrex("en"), "text_target")


def test_a_change_that_saving_would_lose_is_refused(checkpoint):
    from tokenizers import normalizers

    tok = load(checkpoint("t5"))[0]
    tok.backend_tokenizer.normalizer = normalizers.Lowercase()
    with pytest.raises(MtvocabError, match="does not load the edited files as they were meant"):
        shrink_tokenizer(tok, ["A dog"], only_used=True)


def test_positions_that_count_from_pad_keep_it_in_place(checkpoint):
    old, model = load(checkpoint("encoder"))
    pieces = [(token, -1.0) for token in ("<s>", "a", "<pad>", "<unk>", "</s>", "<mask>")]
    rows = model.get_input_embeddings().weight
    with pytest.raises(MtvocabError, match="counts positions from the ID of <pad>"):
        adapt_model(model, old, hf.XLMRobertaTokenizer(pieces))
    assert model.get_input_embeddings().weight is rows


def test_what_was_set_in_memory_stays(checkpoint):
    old = load(checkpoint("t5"))[0]
    old.padding_side = old.truncation_side = "left"
    new = shrink_tokenizer(old, ["A dog"], verbose=False, only_used=True)
    assert (new.padding_side, new.truncation_side) == ("left", "left")


def test_a_mask_without_a_row_gets_the_mean_of_all(checkpoint):
    old, model = load(checkpoint("encoder"))
    rows = model.resize_token_embeddings(len(old) - 1).weight.clone()
    new = extend_tokenizer(old, required_characters="ж", verbose=False)
    new_rows = adapt_model(model, old, new).get_input_embeddings().weight
    assert new_rows[new.mask_token_id].allclose(rows.mean(0))


def test_a_new_code_of_seamless_loads_ready(checkpoint, tmp_path):
    model = json.loads((checkpoint("nllb") / "tokenizer.json").read_text())["model"]
    codes = {"src_lang": "deu", "tgt_lang": "deu", "additional_special_tokens": ["__deu__"]}
    old = hf.SeamlessM4TTokenizer(model["vocab"], [*map(tuple, model["merges"])], **codes)
    old.save_pretrained(tmp_path / "old")
    new = extend_tokenizer(tmp_path / "old", language_tags=["gsw"], verbose=False)
    new.save_pretrained(tmp_path / "new")
    loaded = hf.AutoTokenizer.from_pretrained(tmp_path / "new", src_lang="gsw")
    assert cuts(loaded, ["Hund"])[0][0] == "__gsw__"
