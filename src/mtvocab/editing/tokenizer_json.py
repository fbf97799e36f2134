"""Edits a stock tokenizer that is held in a `tokenizer.json`: T5, NLLB, Bart, Llama and others.

Only the model's tokens change. A class such as `T5Tokenizer` rebuilds the rest of its pipeline
when it is loaded, so a change there would be dropped without a word.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from tokenizers import AddedToken, Regex, Tokenizer, normalizers

from mtvocab._support.arrays import lists
from mtvocab.codec.piece_encoder import encode_texts
from mtvocab.core import subwords
from mtvocab.core.backend import any_of, describe, shallow_copy, tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.editing.editor import Shrunk, refuse_side
from mtvocab.editing.pretrained import StockEditor, write_json
from mtvocab.errors import warn
from mtvocab.formats.agreement import Agreement, encoder, probe_lines
from mtvocab.models.files import read_settings
from mtvocab.training import shrinking
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText, grow

_PROBED_TOKENS = 2000  # the last ones, which are new or have moved furthest


class JsonEditor(StockEditor):
    """Edits a tokenizer that `tokenizers` runs, with a unigram or a BPE model."""

    def __init__(self, stock: Any, side: Role | None) -> None:
        refuse_side(side)
        subwords.require_editable(stock.backend_tokenizer)
        super().__init__(stock, side)
        self._backend = shallow_copy(stock.backend_tokenizer)

    def extended(self, text: NewText, wanted: Extension) -> Self:
        settings = self._settings(wanted, text)
        tags, symbols = settings.language_tags, settings.symbols
        scores = dict.fromkeys(symbols, subwords.WHOLE)
        backend = subwords.appended(self._backend, [*tags, *symbols], scores=scores)
        backend.add_special_tokens([AddedToken(tag, normalized=False) for tag in tags])
        if not subwords.is_unigram(backend):  # which has no other way to keep a string whole
            backend.add_tokens([AddedToken(symbol, normalized=False) for symbol in symbols])
        whole = [*self._added(), *tags, *symbols]
        grown = grow(_blind_to(backend, whole), text, settings, wanted.add).backend
        grown.normalizer, grown.pre_tokenizer = backend.normalizer, backend.pre_tokenizer

        new = self._with(grown, tags)
        new._require_symbols(symbols)
        if tags and hasattr(self._stock, "lang_code_to_id"):
            new._register_codes(tags)
        return new

    def _register_codes(self, codes: Sequence[str]) -> None:
        """Enter new codes in the table of mBART's classes, which otherwise holds a fixed list."""
        self._stock.lang_code_to_id.update({code: self._ids[code] for code in codes})
        warn(
            f"A {type(self._stock).__name__} loads only with one of its own codes as src_lang. Set "
            f"tokenizer.src_lang = {codes[0]!r} after loading, and set an old code again before "
            f"saving. forced_bos_token_id is tokenizer.convert_tokens_to_ids({codes[0]!r})."
        )

    def shrunk(self, corpora: Sequence[Corpus], wanted: shrinking.Shrinking) -> Shrunk:
        def encode(lines: pa.Array) -> pa.ListArray:
            ids, lengths = encode_texts(backend, lines.to_pylist())
            return lists(ids, np.array(lengths))

        backend = self._backend
        counts = shrinking.count_all_ids(corpora, encode, len(self.tokens))
        kept = shrinking.protected_tokens(backend, wanted.keep_alphabet) | self._needed_tokens()
        parts = shrinking.parts_of(backend)
        dropped = shrinking.tokens_to_drop(self.tokens, counts, parts, kept, wanted)
        smaller = subwords.without_tokens(backend, {self.tokens[id_] for id_ in dropped.ids})
        return Shrunk(self._with(smaller), dropped.lossless)

    def _with(self, backend: Tokenizer, new_codes: Sequence[str] = ()) -> Self:
        """Return the editor of the stock tokenizer that has the tokens of `backend`."""
        tokens = tokens_of(backend)
        new = self._rewritten(tokens, lambda folder: _write(backend, folder / TOKENIZER), new_codes)
        lines = probe_lines(tokens[-_PROBED_TOKENS:])
        if differing := Agreement(encoder(backend), encoder(new._backend)).compare(lines).examples:
            raise self._does_not_load(f"way to cut {differing[0].line!r}")
        return new

    def _cut_token(self, token: str, new: Self) -> list[int]:
        if token in new._added():  # it is spelled as text, and not as the model spells
            return self._backend.encode(token, add_special_tokens=False).ids
        return [piece.id for piece in self._backend.model.tokenize(token)]


def _blind_to(backend: Tokenizer, strings: Sequence[str]) -> Tokenizer:
    """Return a copy that reads `strings` as spaces, so that no token is learned from them."""
    blind = shallow_copy(backend)
    steps = [normalizers.Replace(Regex(any_of(strings)), " ")] if strings else []
    blind.normalizer = normalizers.Sequence([*steps, *filter(None, [backend.normalizer])])
    return blind


def _write(backend: Tokenizer, path: Path) -> None:
    """Put the tokens of `backend` into a `tokenizer.json`, wherever that holds IDs."""
    spec, model, ids = read_settings(path), describe(backend.model), backend.get_vocab()
    spec["model"] |= {key: model[key] for key in ("vocab", "merges", "unk_id") if key in model}
    added = sorted(backend.get_added_tokens_decoder().items())
    spec["added_tokens"] = [{"id": id_, **token.__getstate__()} for id_, token in added]
    if spec["padding"]:
        spec["padding"]["pad_id"] = ids.get(spec["padding"]["pad_token"], 0)
    if spec["post_processor"]:
        _renumber_framing(spec["post_processor"], ids)
    write_json(path, spec)


def _renumber_framing(step: dict[str, Any], ids: Mapping[str, int]) -> None:
    """Change the IDs in the JSON of a post-processor, which names each with its token."""
    for inner in step.get("processors", ()):
        _renumber_framing(inner, ids)
    for entry in step.get("special_tokens", {}).values():
        pairs = zip(entry["tokens"], entry["ids"], strict=True)
        entry["ids"] = [ids.get(token, id_) for token, id_ in pairs]
    for key in step.keys() & {"cls", "sep"}:
        token, id_ = step[key]
        step[key] = [token, ids.get(token, id_)]
