import pytest

from mtvocab import import_tokenizer
from support import write
from toolkit_support import their_ids

pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")


@pytest.mark.parametrize(
    ("name", "format_"), [("target_vocabulary.txt", None), ("renamed", "ctranslate2")]
)
def test_a_missing_unknown_token_comes_last(tmp_path, name, format_):
    tok = import_tokenizer(write(tmp_path / name, "<blank>\n<s>\n</s>\na\nb\n"), format=format_)
    assert tok.original_ids == [0, 5, 1, 2, 3, 4]
    assert their_ids(tok, ["a b c"]) == [[3, 4, 5]]


def test_a_repeated_token_keeps_its_place_and_its_first_id(tmp_path):
    rows = "<s>\n<pad>\n</s>\n<unk>\na\na\nb\n"
    tok = import_tokenizer(write(tmp_path / "shared_vocabulary.txt", rows))
    assert tok.original_ids == [1, 3, 0, 2, 4, 5, 6]
    assert their_ids(tok, ["a b"]) == [[4, 6]]
