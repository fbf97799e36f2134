"""Our own tokenizers are extended and shrunk, with their settings and frequencies."""

import functools

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    analyze_tokenization_quality,
    import_eole,
    import_tokenizer,
)
from mtvocab.training import merging
from support import (
    PIPELINES,
    bare,
    files_in,
    multi30k,
    ntrex,
    on_multi30k,
    on_sample,
    sample,
    separate,
    shared,
    trained,
    true_counts,
)


def french():
    return multi30k("fr", "val")


def unproducible(new, old):
    model = new.backend_tokenizer.model
    suffix = getattr(model, "end_of_word_suffix", None) or ""

    def first_piece(token):
        text = token.removesuffix(suffix) if token.endswith(suffix) else token + "\ue000"
        return model.tokenize(text)[0].value

    return [token for token in list(new.token_to_id)[len(old) :] if first_piece(token) != token]


def assert_extends(new, old, added):
    assert list(new.token_to_id)[: len(old)] == list(old.token_to_id)
    known = set(old.merges)  # an import of SentencePiece gains the new ways to make its old tokens
    assert [merge for merge in new.merges if merge in known] == old.merges
    assert all(set(m) - old.token_to_id.keys() for m in set(new.merges[: len(known)]) - known)
    assert new.original_ids == [*range(len(old)), *[1] * added]
    assert unproducible(new, old) == []


def test_french_on_multi30k(capsys):
    old = on_multi30k()
    new = old.extend({"fr": multi30k("fr")}, add=2000)
    assert_extends(new, old, 2000)
    quality = analyze_tokenization_quality(new, french())
    assert quality["avg_tokens_per_word"] <= 1.34
    assert quality["unknown_rate"] == 0
    assert "Added 2,000 tokens" in capsys.readouterr().err

    given, unseen = (multi30k("de", split) + multi30k("en", split) for split in ("train", "val"))
    sparing = old.extend({"fr": multi30k("fr")}, add=2000, old_text=given, verbose=False)
    assert_extends(sparing, old, 2000)
    per_word = analyze_tokenization_quality(sparing, french())["avg_tokens_per_word"]
    changed = [sum(map(list.__ne__, bare(old, unseen), bare(t, unseen))) for t in (new, sparing)]
    print(per_word, changed, len(unseen))
    assert per_word <= 1.4
    assert changed[1] < 0.01 * len(unseen) < changed[0]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_pipeline_grows(pipeline, tmp_path):
    old = on_sample(pipeline)
    new = old.extend(french(), add=300, verbose=False)
    assert_extends(new, old, 300)
    assert sum(map(len, bare(new, french()))) < 0.75 * sum(map(len, bare(old, french())))
    new.save(tmp_path)
    assert bare(AutoTokenizer.from_pretrained(tmp_path), french()) == bare(new, french())
    limit = PIPELINES[pipeline].get("max_token_length", 99)
    assert max(len("".join(merge).removeprefix("▁")) for merge in new.merges) <= limit


@functools.cache
def stock_bpe(kind):
    stock, byte_level = Tokenizer(models.BPE(unk_token="[UNK]")), kind == "byte-level"
    stock.pre_tokenizer = pre_tokenizers.ByteLevel() if byte_level else pre_tokenizers.Metaspace()
    stock.decoder = decoders.ByteLevel() if byte_level else decoders.Metaspace()
    specials = ["[PAD]", "[UNK]", "[BOS]", "[EOS]"]
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=specials, show_progress=False)
    stock.train_from_iterator(sample("de"), trainer)
    return stock


@pytest.fixture(params=["bpe.codes", "sp_bpe.model", "sp_unigram.model", "metaspace", "byte-level"])
def imported(request, tmp_path):
    if "." in request.param:
        vocab = shared(f"eole/{request.param.partition('.')[0]}.vocab")
        return import_eole(vocab, shared(f"eole/{request.param}"))
    stock_bpe(request.param).save(str(tmp_path / "stock.json"))
    return JointBPETokenizer.load(tmp_path / "stock.json")


def test_imported_tokenizers_grow_and_shrink(imported):
    new = imported.extend(french(), add=300, verbose=False)
    assert_extends(new, imported, 300)
    tidy = [" ".join(line.split()) for line in french()]
    assert [text.strip() for text in new.batch_decode(bare(new, tidy))] == tidy

    small = new.shrink(tidy[:200], verbose=False, only_used=True)
    assert len(small) < len(new) - 100
    assert list(map(small.tokenize, tidy[:200])) == list(map(new.tokenize, tidy[:200]))

    pair = TranslationTokenizer(small.extend(language_tags=["<2fr>"], verbose=False), tgt_lang="fr")
    assert pair.decode(pair.encode("Un homme")).strip() == "Un homme"
    assert pair.encode("Un homme")[0] == len(small)


def test_symbols_in_an_imported_pipeline_work_or_are_refused(imported):
    try:
        new = imported.extend(symbols=["{0}"], verbose=False)
    except MtvocabError as error:
        assert "symbol" in str(error)
    else:
        assert new.tokenize("ein{0}").count("{0}") == 1
        assert new.decode(new.encode("ein{0} {0} Mann")) == "ein{0} {0} Mann"


@pytest.mark.parametrize("pipeline", ["default", "bytes-tags", "suffix-tags"])
def test_later_tags_behave_like_the_first(pipeline, tmp_path):
    old = on_sample(pipeline)
    old.extend({"fr": french()}, 100, language_tags="auto", verbose=False).save(tmp_path)
    pair, line = TranslationTokenizer.load(tmp_path), "Ein <2fr> Hund"
    assert (len(pair), pair.encode("Ein", tgt_lang="fr")[0]) == (len(old) + 101, len(old))
    assert (pair.decode(pair.encode(line)), pair.decode(bare(pair, line), False)) == (
        "Ein Hund",
        line,
    )
    assert AutoTokenizer.from_pretrained(tmp_path).decode(bare(pair, line)) == line


@pytest.mark.filterwarnings("ignore:.*token")
def test_symbols_and_characters_follow_added_tokens():
    old = trained(sample("de"), 300, symbols=["<i>"], model_max_length=9)
    old.backend_tokenizer.add_tokens(["[x]"])
    old.mask_token = "<mask>"
    new = old.extend(symbols=["<b>", "<i>"], required_characters="¥", verbose=False)
    assert list(new.token_to_id)[300:] == ["[x]", "<mask>", "<b>", "¥"]
    assert new.decode(new.encode("<i>Ein <b>Hund ¥")) == "<i>Ein <b>Hund ¥"
    assert (new.mask_token_id, new.model_max_length, len(old)) == (301, 9, 302)
    assert bare(new, sample("de")) == bare(old, sample("de"))


def test_text_alone_adds_only_its_characters():
    new = on_sample().extend(["œ ç œ"], verbose=False)
    assert (list(new.token_to_id)[800:], new.merges) == (["ç", "œ", "Ç", "Œ"], on_sample().merges)


def test_balanced_and_thinned_it_does_not_depend_on_the_order(monkeypatch, tmp_path):
    monkeypatch.setattr(merging, "budget", lambda _: 20_000)
    texts = {"fr": french(), "de": sample("de", "val")}
    results = [
        on_sample().extend(each, 200, temperature=t, verbose=False)
        for each, t in ((texts, 5), ({k: v[::-1] for k, v in texts.items()}, 5), (texts, 1))
    ]
    for name, tok in enumerate(results):
        tok.save(tmp_path / str(name))
    assert files_in(tmp_path / "0") == files_in(tmp_path / "1")
    assert results[0].merges != results[2].merges
    assert results[0]._data().source.thinned


def test_frequencies_are_true_or_absent():
    texts = {"de": sample("de"), "en": sample("en")}
    old = trained(texts)
    assert old.extend({"fr": french()}, 100, verbose=False)._data().source.token_counts == {}
    new = old.extend(texts | {"fr": french()}, 100, verbose=False)
    counts = new._data().source.token_counts
    assert {name: by_id.tolist() for name, by_id in counts.items()} == {
        name: true_counts(new, lines) for name, lines in (texts | {"fr": french()}).items()
    }


def test_one_side_of_separate_vocabularies_grows():
    old = separate()
    new = old.extend(french(), 100, side="tgt", verbose=False)
    assert (len(new.source), len(new.target)) == (500, 500)
    assert new.source.original_ids == list(range(500))
    with pytest.raises(MtvocabError, match="side is 'src' or 'tgt'"):
        old.extend(french(), 100)


@pytest.mark.parametrize(
    ("pipeline", "arguments", "message"),
    [
        ("default", {}, "nothing to add"),
        ("default", {"add": 5, "symbols": ["<b>"]}, "needs text"),
        ("default", {"texts": ["œçø"], "add": 2}, "3 new characters"),
        ("default", {"texts": [" "], "add": 2}, "no text"),
        ("default", {"language_tags": ["fr"]}, "ordinary text"),
        ("default", {"symbols": ["<b>"], "side": "tgt"}, "joint"),
        ("suffix", {"symbols": ["<b>"]}, "symbols does not work"),
    ],
)
def test_mistakes(pipeline, arguments, message):
    with pytest.raises(MtvocabError, match=message):
        on_sample(pipeline).extend(**arguments)


def test_too_little_text_is_warned_of():
    with pytest.warns(MtvocabWarning, match="only 2 of the 98 merges"):
        on_sample().extend(["œœ œœ"], add=100, verbose=False)


@pytest.mark.parametrize("kind", ["sp_unigram", "sp_bpe"])
def test_an_imported_sentencepiece_model_of_either_kind(kind, tmp_path):
    old = import_tokenizer(shared(f"eole/{kind}.model"))
    russian = [" ".join(line.split()) for line in ntrex("ru")[:400]]
    new = old.extend(russian, 500, symbols=["<b>"], language_tags=["<2ru>"], verbose=False)
    assert list(new.token_to_id)[: len(old)] == list(old.token_to_id)
    assert (len(new), unproducible(new, old)) == (len(old) + 502, [])
    assert sum(map(len, bare(new, russian))) < 0.6 * sum(map(len, russian))

    new.shrink(russian, verbose=False, only_used=True).save(tmp_path)
    small, line = JointBPETokenizer.load(tmp_path), "<2ru> что<b> <b>это"
    assert list(map(small.tokenize, russian)) == list(map(new.tokenize, russian))
    assert bare(AutoTokenizer.from_pretrained(tmp_path), russian) == bare(small, russian)
    assert small.tokenize(line).count("<b>") == 2
    assert small.decode(bare(small, line), skip_special_tokens=False) == line


def test_no_merge_takes_in_a_byte():
    old = trained(sample("de"), 600, byte_fallback=True)
    new = old.extend(["aœb aœb aœb " + "ab " * 999], 20, character_coverage=0.99, verbose=False)
    assert "<0xC5>" in new.tokenize("aœb")
    assert not any("<0x" in token for token in list(new.token_to_id)[len(old) :])


@pytest.mark.parametrize("tag", ["<2de>", "eng_Latn"])
def test_a_symbol_can_become_a_tag(tag):
    old = trained(sample("de"), 300, symbols=[tag])
    pair = TranslationTokenizer(old.extend(language_tags=[tag], verbose=False), tgt_lang=tag)
    assert (len(pair), pair.encode("Ein")[0]) == (300, old.token_to_id[tag])
    assert pair.decode(pair.encode("Ein Hund")) == "Ein Hund"


def test_the_same_name_for_other_text_gives_no_frequencies():
    old = trained({"src": sample("de"), "tgt": sample("en")})
    new = old.extend({"src": french(), "tgt": sample("en")}, 20, verbose=False)
    with pytest.raises(MtvocabError, match="no saved frequencies"):
        new.shrink()


def in_old_ids(tok, lines):
    ids = tok.original_ids
    return [[ids[id_] for id_ in row] for row in bare(tok, lines)]


def test_english_on_multi30k():
    english = multi30k("en")
    old = trained(multi30k("de") + english, 8000, byte_fallback=False)
    new = old.shrink(english, verbose=False, only_used=True)
    assert len(new) < 4500
    assert in_old_ids(new, english) == bare(old, english)
    small = old.shrink(english, vocab_size=3000, verbose=False)
    assert len(small) == 3000
    assert analyze_tokenization_quality(small, multi30k("en", "val"))["avg_tokens_per_word"] <= 1.26


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_pipeline_shrinks(pipeline, tmp_path):
    old, english, german = on_sample(pipeline), sample("en"), sample("de")
    new = old.shrink(english, verbose=False, only_used=True)
    assert in_old_ids(new, english) == bare(old, english)
    assert new.original_ids == sorted(new.original_ids)
    assert new._data().source.token_counts["text"].tolist() == true_counts(new, english)

    smallest = len(old) - len(old.merges)
    with pytest.raises(MtvocabError, match=f"need {smallest}\\."):
        old.shrink(english, smallest - 1)
    for size in (smallest, len(new) - 50, len(new) + 50):
        small = new.shrink(vocab_size=size, verbose=False)
        assert len(small) == min(size, len(new))
        assert small.batch_decode(bare(small, german)) == old.batch_decode(bare(old, german))
        assert bool(small._data().source.token_counts) == (size > len(new))
    small.save(tmp_path)
    assert bare(AutoTokenizer.from_pretrained(tmp_path), german) == bare(small, german)


@pytest.mark.filterwarnings("ignore:.*token")
def test_what_stays_when_the_alphabet_may_go():
    options = {"language_tags": ["<2de>"], "symbols": ["<b>"], "required_characters": "€"}
    old = trained(sample("de"), 600, byte_fallback=True, **options)
    old = old.extend(language_tags=["<2fr>"], symbols=["<i>"], verbose=False)
    old.backend_tokenizer.add_tokens(["[x]"])
    new = old.shrink(["ab"], keep_alphabet=False, vocab_size=269, verbose=False)
    kept = [token for token in new.token_to_id if not token.startswith("<0x")][4:]
    assert kept == ["<2de>", "<b>", "a", "b", "€", "▁", "<2fr>", "<i>", "[x]"]
    assert new.tokenize("<2fr> a<i> [x]") == ["<2fr>", "▁", "a", "<i>", "▁", "[x]"]


def test_one_side_of_separate_vocabularies_shrinks(capsys):
    new = separate().shrink(vocab_size=300, side="src")
    assert (len(new.source), len(new.target)) == (300, 400)
    assert "Kept 300 of 500" in capsys.readouterr().err


def test_without_text_or_frequencies():
    with pytest.raises(MtvocabError, match="no saved frequencies"):
        on_sample().shrink(vocab_size=300, verbose=False).shrink(vocab_size=200)
    with pytest.raises(MtvocabError, match="empty or blank"):
        on_sample().shrink([" "], only_used=True)
