"""IDs back to text, the same for the tokenizer classes and the command line."""

from collections.abc import Iterable

from tokenizers import Tokenizer

from mtvocab.core.backend import tags_of
from mtvocab.errors import MtvocabError
from mtvocab.specials import IGNORED_LABEL, PAD_ID, UNK_ID


def decode_rows(
    backend: Tokenizer, rows: Iterable[Iterable[int]], *, skip_special_tokens: bool = True
) -> list[str]:
    """Decode what models really emit: -100 is padding, and an ID past the end is `<unk>`.

    Language tags are skipped along with the special tokens.
    """
    size = backend.get_vocab_size()
    skipped = tags_of(backend) if skip_special_tokens else {}

    def repair(id_: int) -> int:
        if id_ == IGNORED_LABEL:
            return PAD_ID
        if id_ < 0:
            raise MtvocabError(f"{id_} is not a token ID. Pad with {PAD_ID} or {IGNORED_LABEL}.")
        return UNK_ID

    ids = [[i if 0 <= i < size else repair(i) for i in row if i not in skipped] for row in rows]
    return backend.decode_batch(ids, skip_special_tokens=skip_special_tokens)
