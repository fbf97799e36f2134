import pytest
from transformers import AutoTokenizer

from mtvocab import MtvocabError, analyze_tokenization_quality
from support import (
    PIPELINES,
    bare,
    multi30k,
    on_sample,
    sample,
    separate,
    trained,
    true_counts,
)


def in_old_ids(tok, lines):
    ids = tok.original_ids
    return [[ids[id_] for id_ in row] for row in bare(tok, lines)]


def test_english_on_multi30k():
    english = multi30k("en")
    old = trained(multi30k("de") + english, 8000, byte_fallback=False)
    new = old.shrink(english, verbose=False)
    assert len(new) < 4500
    assert in_old_ids(new, english) == bare(old, english)
    small = old.shrink(english, vocab_size=3000, verbose=False)
    assert len(small) == 3000
    assert analyze_tokenization_quality(small, multi30k("en", "val"))["avg_tokens_per_word"] <= 1.26


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_pipeline(pipeline, tmp_path):
    old, english, german = on_sample(pipeline), sample("en"), sample("de")
    new = old.shrink(english, verbose=False)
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


def test_one_side_of_separate_vocabularies(capsys):
    new = separate().shrink(vocab_size=300, side="src")
    assert (len(new.source), len(new.target)) == (300, 400)
    assert "Kept 300 of 500" in capsys.readouterr().err


def test_without_text_or_frequencies():
    with pytest.raises(MtvocabError, match="no saved frequencies"):
        on_sample().shrink(vocab_size=300, verbose=False).shrink(vocab_size=200)
    with pytest.raises(MtvocabError, match="empty or blank"):
        on_sample().shrink([" "])
