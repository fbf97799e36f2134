import re
from dataclasses import replace
from html import unescape

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, decoders, models

from mtvocab import analyze_tokenizer
from support import bare, on_sample, separate


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", html))


def test_the_vocabulary(tok):
    stats = analyze_tokenizer(tok)
    assert (stats.vocab_size, stats.merges, stats.single_characters, stats.subwords) == (
        11,
        2,
        5,
        2,
    )
    assert (stats.shortest_token, stats.longest_token) == ("l", "lo")
    assert stats.mean_token_length == pytest.approx(9 / 7)
    assert "<pad> <unk> <bos> <eos>" in str(stats)
    assert "&lt;pad&gt;" in stats._repr_html_()
    assert analyze_tokenizer(on_sample("bytes-tags")).byte_tokens == 256


def test_tags_and_symbols_are_found_wherever_they_are(tok):
    extended = tok.extend(language_tags=["<2fr>"], symbols=["<b>", "{0}"], verbose=False)
    assert extended.token_to_id["<2fr>"] > extended.token_to_id["▁lo"]
    stats = analyze_tokenizer(extended)
    added = {"vocab_size": 14, "language_tags": ("<2fr>",), "symbols": ("<b>", "{0}")}
    assert stats == replace(analyze_tokenizer(tok), **added)
    assert "Symbols <b> {0}" in " ".join(str(stats).split())


def test_show_marks_unknown_pieces():
    shown = on_sample().show("Hund 🦊<")
    assert list(shown.ids) == bare(on_sample(), "Hund 🦊<")
    assert "".join(shown.pieces) == "▁Hund▁🦊<"
    assert "<unk:🦊>" in repr(shown)
    assert "🦊<unk> 1<<unk> 1" in text_of(shown._repr_html_())


def test_tokenizers_display_as_tables():
    assert "sourcetargetVocabulary size500400" in text_of(separate()._repr_html_())


def test_a_sentencepiece_model_has_its_own_specials_and_lists_no_merges(folder):
    model = SentencePieceProcessor(str(folder / "sp.model"))
    lengths = [len(model.id_to_piece(id_).removeprefix("▁")) or 1 for id_ in range(3, 300)]
    stats = analyze_tokenizer(folder / "sp.model")
    assert (stats.vocab_size, stats.special_tokens) == (300, ("<unk>", "<s>", "</s>"))
    assert (stats.single_characters, stats.subwords) == (lengths.count(1), 297 - lengths.count(1))
    assert stats.mean_token_length == pytest.approx(sum(lengths) / 297)
    assert stats.merges is None and "Merges" not in str(stats)


def test_a_byte_level_vocabulary_is_measured_in_the_characters_that_it_spells():
    tokens = ["Ã", "¼", "Ġ", "f", "Ã¼", "Ġf", "ĠfÃ¼"]  # Ã¼ is ü, and Ġ a space
    merges = [("Ã", "¼"), ("Ġ", "f"), ("Ġf", "Ã¼")]
    backend = Tokenizer(models.BPE({token: id_ for id_, token in enumerate(tokens)}, merges))
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|end|>"])
    stats = analyze_tokenizer(backend)
    assert (stats.vocab_size, stats.merges, stats.special_tokens) == (8, 3, ("<|end|>",))
    assert (stats.byte_tokens, stats.single_characters, stats.subwords) == (2, 4, 1)
    assert stats.mean_token_length == pytest.approx(6 / 5)


def test_the_marker_of_wordpiece_and_a_gap_in_the_ids_do_not_count():
    backend = Tokenizer(models.WordPiece({"ab": 0, "##c": 1, "[UNK]": 2, "d": 9}))
    backend.add_special_tokens(["[UNK]"])
    stats = analyze_tokenizer(backend)
    assert (stats.vocab_size, stats.single_characters, stats.subwords) == (4, 2, 1)
