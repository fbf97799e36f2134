"""Imports and verifies a vocabulary file that gives IDs, and leaves the subwords to a model."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field

from mtvocab.core.backend import tags_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.formats.agreement import Limit
from mtvocab.formats.listing import Listing
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import is_sentencepiece_model, many, refuse_byte_level
from mtvocab.formats.subword_nmt import JOINER
from mtvocab.formats.token_lists import is_language_tag, typed_specials
from mtvocab.specials import ASCII_WHITESPACE, SPECIAL_TOKENS, WORD_END
from mtvocab.toolkits.interface import Importer, Verifier
from mtvocab.toolkits.sentencepiece import sentencepiece_cutter, tag_like_symbols
from mtvocab.toolkits.verify.findings import Cause, Cutter, Findings, changed_since_export
from mtvocab.toolkits.verify.sides import Side, in_their_spelling

_CONTROL_SPACE_AT_AN_END = Limit(
    "a line that starts or ends with a tab or another ASCII control space",
    "mtvocab strips it",
    lambda line: line.strip(ASCII_WHITESPACE) != line.strip(" "),
)


class SideFiles(NamedTuple):
    """Holds the files of the source or the target."""

    vocabulary: Path
    model: Path | None = None


class ListedImporter(Importer):
    """Imports a vocabulary file with its subword model. A subclass says how to `read` them."""

    model: Path | None = Field(None, description="BPE codes or a SentencePiece model")
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")

    def read(self, path: Path) -> Listing:
        """Read one vocabulary file, and number its tokens as the toolkit does."""
        raise NotImplementedError

    def in_folder(self, folder: Path) -> list[SideFiles]:
        """Find the files in one of the toolkit's folders: the source's, and the target's if any."""
        raise UsageError(f"{folder}: is a folder. Name the vocabulary file in it.")

    def files(self, path: Path) -> list[SideFiles]:
        """Return the source's files, and the target's if it has its own. Given options prevail."""
        source, *rest = self.in_folder(path) if path.is_dir() else [SideFiles(path)]
        source = SideFiles(source.vocabulary, self.model or source.model)
        if not (rest or self.tgt_vocab or self.tgt_model):
            return [source]
        vocabulary, model = rest[0] if rest else source
        return [source, SideFiles(self.tgt_vocab or vocabulary, self.tgt_model or model)]

    def convert(self, path: Path) -> TokenizerData:
        source, *rest = self.files(path)
        if not rest:
            return TokenizerData(self.convert_side(source, set()))
        target = rest[0]
        # One vocabulary can serve two models, and then holds the pieces of both.
        shared = target.vocabulary == source.vocabulary
        return TokenizerData(
            self.convert_side(source, _pieces(target.model) if shared else set()),
            self.convert_side(target, _pieces(source.model) if shared else set()),
        )

    def convert_side(self, files: SideFiles, others: set[str]) -> Vocabulary:
        """Convert one side's files. `others` are rows that its model need not give."""
        listing = self.read(files.vocabulary)
        if not files.model:
            _refuse_unknown_splitting(listing)
        model = _sentencepiece_model(files.model)
        symbols = tag_like_symbols(model) if model else []
        tags = {
            row: id_
            for row, id_ in listing.rows.items()
            if is_language_tag(row) and row not in symbols
        }
        listing = _with_joiners(replace(listing, tags=tags))
        others = others | self.idle_rows(listing)
        return listing.cut_by(files.model, approximate=self.approximate, others=others)

    def idle_rows(self, listing: Listing) -> set[str]:
        """Return the rows that only hold a place, and that no subword model gives."""
        return set()


class ListedVerifier(Verifier):
    """Verifies a vocabulary file with its subword model, and reads them as `importer` does."""

    importer: ClassVar[type[ListedImporter]]
    toolkit: ClassVar[str]  # its name in a sentence

    def check(self, findings: Findings, path: Path) -> str:
        sides = self.importer().files(path)
        for role, name in findings.roles(shared=len(sides) == 1).items():
            files = sides[0 if role == "src" else -1]
            self.check_side(findings, findings.data.of(role), name, files)
        return f"a folder for {self.toolkit}" if path.is_dir() else self.importer.file_kind

    def as_numbered_there(self, side: Side) -> Side:
        """Return `side` with our tokens in the order that the toolkit is meant to have."""
        return side

    def check_side(self, findings: Findings, ours: Vocabulary, name: str, files: SideFiles) -> None:
        """Compare the tokens of one side, and how its text is cut."""
        listing = self.importer().read(files.vocabulary)
        our_tags = tags_of(ours.backend).values()
        listing = replace(listing, tags={t: listing.rows[t] for t in our_tags if t in listing.rows})
        limits = [listing.tags_inside_text()]
        spelled: dict[int | None, str] = {id_: token for token, id_ in listing.specials.items()}
        specials = [
            spelled.get(*pair) for pair in zip(listing.special_ids, SPECIAL_TOKENS, strict=True)
        ]
        side = Side(name, ours, in_their_spelling(ours, listing.ids, specials), listing.ids)
        changed = changed_since_export(listing.path)
        findings.compare_tokens(self.as_numbered_there(side), str(listing.path), changed)

        if files.model:
            model = SentencePieceModel.open(files.model)
            cutter = sentencepiece_cutter(model, side, listing.encoder(model))
            findings.compare_cuts(side, cutter._replace(limits=[*limits, *cutter.limits]))
        elif listing.marker() is None:
            cause = Cause(str(listing.path), f"{self.toolkit} looks each word up as it stands.")
            limits += [typed_specials(listing.specials), _CONTROL_SPACE_AT_AN_END]
            cutter = Cutter(self.toolkit, listing.encoder(None), False, lambda _: cause, limits)
            findings.compare_cuts(side, cutter)
        else:
            why = "a vocabulary file does not say. Verify the export's folder, or the model."
            findings.leave_out(f"how {name} text is cut", why)


def _sentencepiece_model(path: Path | None) -> SentencePieceModel | None:
    """Open the subword model at `path`, if there is one and it is SentencePiece's."""
    return SentencePieceModel.open(path) if path and is_sentencepiece_model(path) else None


def _pieces(path: Path | None) -> set[str]:
    model = _sentencepiece_model(path)
    return set(model.pieces) if model else set()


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
        if row.endswith(WORD_END) or row in listing.tags:
            return row.removesuffix(WORD_END)
        return row + JOINER

    rows = {respell(row): id_ for row, id_ in listing.rows.items()}
    counts = {respell(row): count for row, count in listing.counts.items()}
    return replace(listing, rows=rows, counts=counts)
