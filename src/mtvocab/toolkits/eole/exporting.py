"""Writes a folder from which EOLE trains with our IDs: vocabulary, subword model and config."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from mtvocab._support.files import read_text
from mtvocab._support.protection import allow_replacing, protecting_inputs
from mtvocab.core.vocabulary import ROLES, AnyTokenizer, Role, TokenizerData, Vocabulary, data_of
from mtvocab.corpus.corpora import Corpus, text_file
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.formats.sentencepiece.subword_model import subword_model
from mtvocab.settings import TextSettings
from mtvocab.specials import BOS_TOKEN, SPECIAL_ROLES
from mtvocab.toolkits.eole.config import EXPORTED_CONFIG, read_eole_config
from mtvocab.toolkits.eole.config_writing import ExportedKeys, Values, config_text
from mtvocab.toolkits.eole.corpora import (
    VALIDATION_FILES,
    CorpusSpec,
    ParallelFiles,
    parallel_files,
    validation_files,
)
from mtvocab.toolkits.eole.transforms import HARD_EOS, NEWLINE
from mtvocab.toolkits.eole.verifying import check_config
from mtvocab.toolkits.eole.vocab_file import vocab_bytes
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.manifest import write_export
from mtvocab.toolkits.verify.findings import Findings, framing_notes, tag_notes
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.pieces import PieceCounts
from mtvocab.vocab import Vocab


@protecting_inputs()
def export_eole(
    tokenizer: AnyTokenizer,
    folder: str | os.PathLike[str],
    *,
    src: Texts | None = None,
    tgt: Texts | None = None,
    counts: bool = True,
    corpus: Sequence[Sequence[str | os.PathLike[str]]] = (),
    val_corpus: Sequence[Sequence[str | os.PathLike[str]]] = (),
    relative: bool = False,
) -> Path:
    """Write a folder from which EOLE trains with our IDs, and return the path of its `eole.yaml`.

    - `tokenizer`: one of our two classes.
    - `folder`: where to write. If it has an `eole.yaml`, your own keys in that are kept. One
      that would change an ID stops the export.
    - `src`, `tgt`: sentences or `Path`s to count the tokens' frequencies on. By default they are
      those of training.
    - `counts`: whether to write frequencies at all.
    - `corpus`, `val_corpus`: the text to train and validate on, as a list of `(source file, target
      file)` or `(source file, target file, language)`. That language's tag starts each source.
      A tokenizer with tags needs the language, which is `"none"` for no tag.
    - `relative`: whether paths start from the folder, in which EOLE is then to be run.

    >>> from tempfile import TemporaryDirectory
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     "src_vocab_size: 11" in export_eole(tok, folder).read_text()
    True
    """
    texts = {side: text for side, text in (("src", src), ("tgt", tgt)) if text is not None}
    options = {"counts": counts, "corpus": corpus, "val_corpus": val_corpus, "relative": relative}
    exporter = EoleExporter.parse(options)
    return exporter.write(data_of(tokenizer), Path(folder).expanduser(), as_corpora(texts))


class EoleExporter(Exporter):
    """Exports a tokenizer for EOLE. The fields are the options of `export --to eole`."""

    src: tuple[Path, ...] = Field(
        (), description="count frequencies on this source text, not as in training"
    )
    tgt: tuple[Path, ...] = Field((), description="and on this target text")
    counts: bool = Field(True, description="--no-counts writes a token-only vocabulary")
    corpus: tuple[CorpusSpec, ...] = Field(
        (), description="files to train on, as SOURCE,TARGET; fr=SOURCE,TARGET adds the tag of fr"
    )
    val_corpus: tuple[CorpusSpec, ...] = Field((), description="files to validate on, likewise")
    relative: bool = Field(False, description="write paths that start from the export's folder")

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        texts = [text_file(path, role) for role in ROLES for path in getattr(self, role)]
        return self.write(data, folder, texts, progress=True)

    def remarks(self, data: TokenizerData) -> list[str]:
        remarks = [*framing_notes(data, "EOLE", adds_eos=False), *tag_notes(data, "`eole predict`")]
        has_counts = all(side.token_counts for side in data.vocabularies().values())
        if self.counts and not (has_counts or self.src or self.tgt):
            remarks.append(
                "The tokenizer has no saved frequencies, so the vocabulary is token-only. To count "
                f"them, give {option('src', 'FILE')} and {option('tgt', 'FILE')}."
            )
        return remarks

    def next_step(self, written: Path) -> str:
        keys = "model and training" if self.corpus else "data, model and training"
        where = ", and run EOLE in its folder" if self.relative else ""
        return f"Add {keys} to {written}{where}"

    def write(
        self, data: TokenizerData, folder: Path, texts: Sequence[Corpus], *, progress: bool = False
    ) -> Path:
        """Write the folder, with frequencies counted on `texts` if there are any."""
        if texts and not self.counts:
            raise UsageError(
                f"There is text to count tokens on, but {option('counts', False)} writes no "
                "counts. Leave out one of the two."
            )
        stems = {role: role if data.separate_target else "joint" for role in ROLES}
        vocabularies = {stem: data.of(role) for role, stem in stems.items()}
        models = {s: subword_model(v, "EOLE", fillers=True) for s, v in vocabularies.items()}
        backend, path = data.source.backend, folder / EXPORTED_CONFIG
        training = [parallel_files(spec, data, copied=False) for spec in self.corpus]
        validation = [parallel_files(spec, data, copied=True) for spec in self.val_corpus]

        ours = ExportedKeys(
            self._vocabulary_keys(data, folder, stems),
            {
                f"{r}_subword_model": self._path_in_config(folder, f"{s}.model")
                for r, s in stems.items()
            }
            | _keys_for_symbols([model.settings for model in models.values()]),
            [self._corpus_keys(c, folder, models[stems["src"]].pieces) for c in training],
            self._validation_keys(folder) if validation else None,
        )
        files = validation_files(validation, backend, folder) if validation else {}
        files[EXPORTED_CONFIG] = config_text(path, ours).encode()
        counted = count_words(texts, progress=progress)
        for stem, model in models.items():
            text = [words for side, words in counted.items() if stem in ("joint", side)]
            counts = _frequencies(vocabularies[stem], model.settings, text) if self.counts else None
            name = f"{stem}.vocab"
            files[name] = vocab_bytes(Vocab(model.pieces, counts), str(folder / name))
            files[f"{stem}.model"] = model.proto

        if path.is_file() and read_text(path).strip():
            _check_kept_keys(data, path, files)
        allow_replacing(path)
        write_export(folder, "eole", files, editable=[EXPORTED_CONFIG, *VALIDATION_FILES.values()])
        return path

    def _path_in_config(self, folder: Path, file: str | Path) -> str:
        """Return how the config names a file, which is in `folder` unless its path is absolute."""
        path = folder.resolve() / file
        return (
            Path(os.path.relpath(path, folder.resolve())).as_posix() if self.relative else str(path)
        )

    def _vocabulary_keys(
        self, data: TokenizerData, folder: Path, stems: Mapping[Role, str]
    ) -> Values:
        """Return the keys under which EOLE numbers every row as we do, and adds none."""
        keys: Values = {"share_vocab": data.separate_target is None}
        for role, stem in stems.items():
            keys[f"{role}_vocab"] = self._path_in_config(folder, f"{stem}.vocab")
            keys[f"{role}_vocab_size"] = data.of(role).backend.get_vocab_size()
            keys[f"{role}_words_min_frequency"] = 0
        return keys | {"vocab_size_multiple": 1, **SPECIAL_ROLES, "decoder_start_token": BOS_TOKEN}

    def _corpus_keys(self, corpus: ParallelFiles, folder: Path, pieces: Sequence[str]) -> Values:
        keys = {
            "path_src": self._path_in_config(folder, corpus.src.resolve()),
            "path_tgt": self._path_in_config(folder, corpus.tgt.resolve()),
        }
        # `prefix` runs after `sentencepiece`, so it needs the tag as the vocabulary spells it.
        return keys if corpus.tag is None else keys | {"src_prefix": pieces[corpus.tag]}

    def _validation_keys(self, folder: Path) -> Values:
        return {
            f"path_{role}": self._path_in_config(folder, name)
            for role, name in VALIDATION_FILES.items()
        }


def _keys_for_symbols(sides: Sequence[TextSettings]) -> Values:
    """Return the options that keep our symbols whole, or refuse a symbol that EOLE would cut.

    EOLE gives `</s>` and `｟newline｠` a meaning of its own. Only the second can be turned off.
    """
    whole = [text for settings in sides for text in (*settings.symbols, *settings.language_tags)]
    if cut := [text for text in whole if HARD_EOS in text]:
        raise MtvocabError(
            f"Nothing was exported: EOLE cuts text at {HARD_EOS} and starts a new word after it, "
            f"so it cannot keep {quote(cut[0])}. Spell that otherwise, in the text too."
        )
    return {"replace_newline_sentinel": False} if any(NEWLINE in text for text in whole) else {}


def _check_kept_keys(data: TokenizerData, path: Path, files: Mapping[str, bytes]) -> None:
    """Refuse to write `files` if `verify` would then reject the config at `path`."""
    findings = Findings(data)
    with tempfile.TemporaryDirectory(prefix="mtvocab-") as staged:
        for name, content in files.items():
            Path(staged, name).write_bytes(content)
        try:
            check_config(findings, read_eole_config(path, Path(staged)))
            differences = findings.verdict(str(path)).differences
            problems = [f"{found.place}: {found.cause} {found.remedy}" for found in differences]
        except MtvocabError as error:
            problems = [str(error)]
    if problems:
        raise MtvocabError(
            "\n".join(problems).replace(staged, str(path.parent))
            + "\nNothing was exported: with your keys, EOLE would not give the tokenizer's IDs."
        )


def _frequencies(
    vocabulary: Vocabulary, settings: TextSettings, text: Sequence[LanguageCounts]
) -> tuple[int, ...] | None:
    """Return how often each token occurs in `text`, or else occurred in training, if known."""
    if text:
        counts = [
            PieceCounts(side.words, settings).token_counts(vocabulary.backend) for side in text
        ]
    elif not (counts := list(vocabulary.token_counts.values())):
        return None
    return tuple(map(sum, zip(*(side.tolist() for side in counts), strict=True)))
