import json

import pytest

from mtvocab import MtvocabError, import_tokenizer
from support import write
from toolkit_support import LINES, codes, cut, piece_counts, their_ids


@pytest.mark.parametrize(
    ("content", "old_ids"),
    [
        (["<unk>", "the", "<s>", "</s>", "dog"], [0, 0, 2, 3, 1, 4]),
        ({"dog": 9, "[PAD]": 0, "the": 4, "[UNK]": 1}, [0, 1, 1, 1, 4, 9]),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_or_a_mapping(tmp_path, content, old_ids, indent):
    tok = import_tokenizer(write(tmp_path / "v", "\ufeff" + json.dumps(content, indent=indent)))
    assert (tok.original_ids, tok.encode("the dog runs")) == (old_ids, [2, 4, 5, 1, 3])


def test_rows_that_mark_the_ends_of_words(tmp_path):
    rows = ["<s>", "<pad>", "</s>", "<unk>", *(token for token, _ in piece_counts())]
    spelled = [*rows[:4], *(r[:-2] if r.endswith("@@") else r + "</w>" for r in rows[4:])]
    path = write(tmp_path / "vocab.json", json.dumps(spelled))
    tok = import_tokenizer(path, write(tmp_path / "merges.txt", codes()))
    expected = [[rows.index(piece) if piece in rows else 3 for piece in row] for row in cut(LINES)]
    assert their_ids(tok, LINES) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["the", "dog"]', "is a JSON vocabulary, but has no token for unknown text"),
        ('["<unk>", "a", "a"]', "'a' has both the ID 1 and 2"),
        ('["<unk>", "\\ud83d"]', "half a surrogate pair"),
        ('{"model_type": "bart"}', "is JSON, but no vocabulary"),
        ('{"<unk>": 0, "a": 1e3}', "is JSON, but no vocabulary"),
        ('{"<unk>": 0, "a": -1}', "out of range"),
        ('{"<unk>": 0, "a": 1', "damaged, or not a JSON file"),
        ('{"<unk>": 0, "Ġthe": 1}', "byte-level BPE"),
        ('["[UNK]", "dog", "##s"]', "WordPiece"),
    ],
)
def test_what_is_named_instead(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=message):
        import_tokenizer(write(tmp_path / "v", content))
