"""Imports and verifies a vocabulary file that gives IDs, and leaves the subwords to a model.

Marian, fairseq and CTranslate2 have such files, and each brings a function that reads one into a
`Listing`. The simplest is here: a vocabulary in JSON, which many toolkits write.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from mtvocab._support.files import read_json
from mtvocab.core.backend import tags_of
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.formats.agreement import Limit
from mtvocab.formats.paths import is_json, is_sentencepiece_model, is_tokenizer_json
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.token_lists import is_language_tag, with_joiner
from mtvocab.specials import ASCII_WHITESPACE, SPECIAL_TOKENS, WORD_END
from mtvocab.toolkits.codes import JOINER
from mtvocab.toolkits.interface import Converted, ImportOptions, Judged, Toolkit, many
from mtvocab.toolkits.listing import Listing, refuse_byte_level, typed_specials
from mtvocab.toolkits.sentencepiece import compare_with_model, judge_of
from mtvocab.verifying.findings import Cause, Findings, Judge, changed_since_export

Read = Callable[[Path], Listing]  # reads one file, and numbers its tokens as the toolkit does

_JSON_KIND = "a JSON vocabulary"

_SHAPES = 'Give a list such as ["<unk>", "the"], or an object such as {"<unk>": 0, "the": 1}.'

_CONTROL_SPACE_AT_AN_END = Limit(
    "a line that starts or ends with a tab or another ASCII control space",
    "mtvocab strips it",
    lambda line: line.strip(ASCII_WHITESPACE) != line.strip(" "),
)


class ListOptions(ImportOptions):
    """Names the files that go with a vocabulary file."""

    model: Path | None = Field(None, description="BPE codes or a SentencePiece model")
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")


class SideFiles(NamedTuple):
    """Holds the files of the source or the target."""

    vocabulary: Path
    model: Path | None = None


def side_files(
    path: Path, in_folder: Sequence[SideFiles] = (), options: ListOptions | None = None
) -> list[SideFiles]:
    """Return the source's files, and the target's if it has its own.

    `in_folder` are those that the toolkit has found, if `path` is a folder. The `options` prevail.
    """
    if path.is_dir() and not in_folder:
        raise UsageError(f"{path}: is a folder. Name the vocabulary file in it.")
    options = options or ListOptions()
    source, *rest = in_folder or [SideFiles(path)]
    source = SideFiles(source.vocabulary, options.model or source.model)
    if not (rest or options.tgt_vocab or options.tgt_model):
        return [source]
    vocabulary, model = rest[0] if rest else source
    return [source, SideFiles(options.tgt_vocab or vocabulary, options.tgt_model or model)]


def convert_lists(read: Read, sides: Sequence[SideFiles], options: ListOptions) -> Converted:
    """Import the files of each side."""
    return Converted.of([convert_list(read, files, sides, options) for files in sides])


def convert_list(
    read: Read, files: SideFiles, sides: Sequence[SideFiles], options: ListOptions
) -> Judged:
    """Import `files`, which are those of one of the `sides`."""
    listing = read(files.vocabulary)
    if not files.model:
        _refuse_unknown_splitting(listing)
    model = _sentencepiece_model(files.model)
    symbols = model.tag_like_symbols() if model else []
    tags = {
        row: id_ for row, id_ in listing.rows.items() if is_language_tag(row) and row not in symbols
    }
    listing = _with_joiners(replace(listing, tags=tags))
    others = set(listing.placeholders)
    for other in sides:
        # One vocabulary can serve two models, and then holds the pieces of both.
        is_shared = other is not files and other.vocabulary == files.vocabulary
        if is_shared and (model := _sentencepiece_model(other.model)):
            others.update(model.pieces)
    return listing.cut_by(files.model, approximate=options.approximate, others=others)


def check_list(
    findings: Findings,
    role: Role,
    name: str,
    listing: Listing,
    model_file: Path | None,
    toolkit: str,
    *,
    reorders_specials: bool = False,
) -> None:
    """Compare the tokens of one side, and how its text is cut.

    With `reorders_specials`, the toolkit is meant to have our four specials in an order of its own.
    """
    our_tags = tags_of(findings.require_ours().of(role).backend).values()
    listing = replace(listing, tags={t: listing.rows[t] for t in our_tags if t in listing.rows})
    spelled: dict[int | None, str] = {id_: token for token, id_ in listing.specials.items()}
    specials = [
        spelled.get(*pair) for pair in zip(listing.special_ids, SPECIAL_TOKENS, strict=True)
    ]
    side = meant = findings.side(role, name, listing.ids).respelled(specials)
    if reorders_specials:
        in_their_order = sorted(specials, key=listing.ids.__getitem__)
        meant = replace(side, ours=[*in_their_order, *side.ours[len(specials) :]])
    findings.compare_tokens(meant, str(listing.path), changed_since_export(listing.path))

    limits = [listing.tags_inside_text()]
    if model_file:
        model = SentencePieceModel.open(model_file)
        judge = judge_of(model, side, listing.encoder(model.owner, model), limits)
        compare_with_model(findings, side, model, judge)
    elif listing.marker() is None:
        cause = Cause(str(listing.path), f"{toolkit} looks each word up as it stands.")
        limits += [typed_specials(listing.specials), _CONTROL_SPACE_AT_AN_END]
        judge = Judge(listing.encoder(toolkit, None), cause, limits, own_code=False)
        findings.compare_cuts(side, judge)
    else:
        why = "a vocabulary file does not say. Verify the export's folder, or the model."
        findings.leave_out(f"how {name} text is cut", why)


def verify_list(findings: Findings, listing: Listing, toolkit: str) -> str:
    """Check a vocabulary file alone, and return its kind."""
    for role, name in findings.roles(shared=True).items():
        check_list(findings, role, name, listing, None, toolkit)
    return listing.kind


def _sentencepiece_model(path: Path | None) -> SentencePieceModel | None:
    """Open the subword model at `path`, if there is one and it is SentencePiece's."""
    return SentencePieceModel.open(path) if path and is_sentencepiece_model(path) else None


def _refuse_unknown_splitting(listing: Listing) -> None:
    """Refuse the vocabulary of a tokenizer that splits text by rules which the file lacks."""
    refuse_byte_level(list(listing.rows), listing.path)
    if many(row.startswith("##") for row in listing.rows):
        raise MtvocabError(
            f"{listing.path}: is a WordPiece vocabulary, as BERT has, and does not say how text "
            "is split. Import its tokenizer.json."
        )


def _with_joiners(listing: Listing) -> Listing:
    """Respell rows that mark the ends of words, `Hun` and `d</w>`, as codes do: `Hun@@` and `d`."""
    if not many(row.endswith(WORD_END) for row in listing.rows):
        return listing

    def respell(row: str) -> str:
        return row if row in listing.tags else with_joiner(row, JOINER)

    rows = {respell(row): id_ for row, id_ in listing.rows.items()}
    counts = {respell(row): count for row, count in listing.counts.items()}
    return replace(listing, rows=rows, counts=counts)


def _read_json(path: Path) -> Listing:
    """Read a list of tokens in ID order, or an object from token to ID. Spellings tell specials."""
    return Listing.of(path, _JSON_KIND, read_json_ids(path))


def read_json_ids(path: Path) -> dict[str, int]:
    """Return the ID of every token in the file."""
    content = read_json(path)
    if not isinstance(content, list | dict):
        raise MtvocabError(f"{path}: {quote(content, 60)} is not a vocabulary. {_SHAPES}")
    pairs = content.items() if isinstance(content, dict) else zip(content, itertools.count())
    ids: dict[str, int] = {}
    for token, id_ in pairs:
        if not isinstance(token, str) or type(id_) is not int:
            raise MtvocabError(
                f"{path}: is JSON, but no vocabulary: {quote(token, 40)} with {quote(id_, 40)} is "
                f"not a token with its ID. {_SHAPES}"
            )
        if any("\ud800" <= char <= "\udfff" for char in token):
            raise MtvocabError(
                f"{path}: {quote(token)} has half a surrogate pair, which is no character. "
                "Respell the token."
            )
        if ids.setdefault(token, id_) != id_:
            raise MtvocabError(
                f"{path}: {quote(token)} has both the ID {ids[token]} and {id_}. Respell the one "
                "that the model does not use."
            )
    return ids


JSON = Toolkit(
    title="JSON",
    file_kind=_JSON_KIND,
    owns=lambda path: is_json(path) and not is_tokenizer_json(path),
    convert=lambda path, options: convert_lists(_read_json, side_files(path, (), options), options),
    import_options=ListOptions,
    verify=lambda findings, path: verify_list(
        findings, _read_json(path), "the vocabulary's toolkit"
    ),
)
