"""Defines `mtvocab train` and `mtvocab count`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mtvocab.analysis.corpus import measure
from mtvocab.analysis.meter import is_unspaced
from mtvocab.analysis.tables import UNSPACED_NOTE, Table, by_row, visible
from mtvocab.cli.command import POSITIONAL, File, Files, Writing
from mtvocab.cli.inputs import Counting, Input
from mtvocab.core.backend import merges_of, tags_of
from mtvocab.core.folder import is_single_file
from mtvocab.core.standard import Framing, describe_framing
from mtvocab.core.vocabulary import ROLES, TokenizerData, Vocabulary
from mtvocab.corpus.corpora import UNNAMED
from mtvocab.corpus.count_table import write_counts
from mtvocab.errors import UsageError, warn
from mtvocab.formats import stock_folder
from mtvocab.models.fit import Needs, model_config
from mtvocab.opening import of_ours
from mtvocab.settings import AUTO_TAGS, MAX_VOCAB_SIZE, PairOptions, Settings, tags_for
from mtvocab.specials import SPECIAL_TOKENS
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.train import train, warn_if_small, what_is_lost

_SAMPLED_LANGUAGES = 8  # the summary shows how a line of each is cut
_SAMPLE_LENGTH = 200  # characters


class Train(Writing, Input, Settings, Balance, PairOptions):
    """Train a tokenizer on parallel text."""

    out: File = Field(description="the folder to write")
    separate: bool = Field(False, description="a vocabulary for each side, not a joint one")
    src_vocab_size: int | None = Field(
        None,
        gt=len(SPECIAL_TOKENS),
        le=MAX_VOCAB_SIZE,
        description="with --separate: the source's size",
    )
    tgt_vocab_size: int | None = Field(
        None,
        gt=len(SPECIAL_TOKENS),
        le=MAX_VOCAB_SIZE,
        description="with --separate: the target's size",
    )

    def run(self) -> None:
        Settings.for_training(dict(Settings.part_of(self)))
        corpora = self.corpora()
        inputs = [*corpora, *self.count_tables().corpora]
        self._check_languages({language for corpus in inputs for language in corpus.languages})
        self.claim(self.out, folder=self.out.suffix.lower() != ".json")
        splits = self.splits()
        languages = self.count(corpora, Balance.part_of(self))
        data = self._learn(languages)
        # Whatever can still fail comes before the output is replaced.
        summary = _summary(data, languages)
        measured = {
            name: measure([of_ours(data)], text, progress=True)[0] for name, text in splits.items()
        }
        stock_folder.save(data, self.out)

        print(summary, f"Saved to {self.out}", sep="\n\n")
        for vocabulary in data.vocabularies().values():
            warn_if_small(vocabulary)
        for name, stats in measured.items():
            print(f"\n{name.capitalize()} text", stats.brief().text(), sep="\n")
            for warning in stats.warnings():
                warn(warning)
        print("", next_steps(data, self.out), sep="\n")

    def _learn(self, languages: Mapping[str, LanguageCounts]) -> TokenizerData:
        """Train the joint vocabulary, or one for each side."""
        settings, balance = Settings.part_of(self), Balance.part_of(self)
        if not self.separate:
            joint = train(languages, settings, balance, progress=True).vocabulary
            return TokenizerData.trained([joint], self)

        def side(role: str, size: int | None) -> Vocabulary:
            own = Settings.part_of(settings, vocab_size=size or self.vocab_size)
            return train({role: languages[role]}, own, balance, progress=True).vocabulary

        sides = side("src", self.src_vocab_size), side("tgt", self.tgt_vocab_size)
        return TokenizerData.trained(sides, self)

    def _check_languages(self, languages: set[str]) -> None:
        """Refuse, before the text is counted, options that do not go with its languages."""
        if languages and self.language_tags == AUTO_TAGS:
            tags_for(languages)  # which refuses unnamed text, before it is counted
        if self.separate:
            self._check_separate(languages)
        elif self.src_vocab_size or self.tgt_vocab_size:
            raise UsageError("--src-vocab-size and --tgt-vocab-size need --separate.")

    def _check_separate(self, languages: set[str]) -> None:
        """Refuse --separate unless there is a source, a target and a folder for them."""
        if UNNAMED in languages:
            raise UsageError("--separate needs the side of each table: --src-counts, --tgt-counts.")
        if named := sorted(languages - set(ROLES)):
            raise UsageError(
                f"--separate makes a source and a target vocabulary, and the name {named[0]!r} "
                "does not say which of them a language belongs to. Give the text as --src and "
                "--tgt (or --src-column and --tgt-column), or train one joint vocabulary."
            )
        if languages != set(ROLES):
            raise UsageError("--separate needs text for both sides: give --src and --tgt.")
        if self.out.suffix.lower() == ".json":
            raise UsageError("--separate writes two vocabularies, so --out must be a folder.")
        if self.temperature != 1:
            raise UsageError(
                "--temperature has no effect with --separate: each vocabulary learns from one "
                "side. To favour a file, use --weights FILE=N."
            )


def _summary(data: TokenizerData, languages: Mapping[str, LanguageCounts]) -> str:
    """Return what `train` prints: the sizes of text and vocabulary, and some lines as cut."""
    trained_on = {name: each for each in data.vocabularies().values() for name in each.corpus}
    vocabularies = [
        f"{name.capitalize()} vocabulary: {each.backend.get_vocab_size():,} tokens, "
        f"{len(merges_of(each.backend)):,} merges, from "
        + ("thinned counts (--exact uses them in full)" if each.thinned else "the full counts")
        for name, each in data.vocabularies().items()
    ]
    vocabularies += filter(None, [what_is_lost(data.vocabularies().values())])
    per_language = 2 if len(languages) <= 2 else 1
    samples = [
        "  "
        + visible(" ".join(trained_on[name].backend.encode(sample[:_SAMPLE_LENGTH]).tokens[1:-1]))
        for name, counts in list(languages.items())[:_SAMPLED_LANGUAGES]
        for sample in list(filter(str.strip, counts.samples))[:per_language]
    ]
    table = _language_table(languages, trained_on)
    return "\n\n".join(filter(None, [table.text(), "\n".join(vocabularies), "\n".join(samples)]))


def _language_table(
    languages: Mapping[str, LanguageCounts], trained_on: Mapping[str, Vocabulary]
) -> Table:
    """Return a table of the languages' sizes, as the vocabulary of each has recorded them."""
    sizes = {name: trained_on[name].corpus[name] for name in languages}
    unspaced = [name for name, counts in languages.items() if is_unspaced(counts.samples)]
    is_weighted = any("weight" in size for size in sizes.values())

    def count(name: str, key: str) -> str:
        return "" if sizes[name].get(key) is None else f"{sizes[name][key]:,}"

    def per_word(name: str) -> str:
        tokens, words = trained_on[name].token_counts[name].sum(), sizes[name]["words"]
        return f"{tokens / words:.2f}" if words and name not in unspaced else ""

    return by_row(
        "",
        {name: name for name in languages},
        {
            "Sentences": lambda name: count(name, "sentences"),
            "Words": lambda name: count(name, "words"),
            "Distinct words": lambda name: count(name, "distinct_words"),
            "Tokens per word": per_word,
            "Weight": lambda name: f"{sizes[name].get('weight', 1):,.2f}" if is_weighted else "",
        },
        UNSPACED_NOTE if unspaced else "",
    )


class Count(Writing, Counting):
    """Count the words of text into a Parquet table, for `train --counts`."""

    files: Annotated[Files, POSITIONAL] = Field((), description="text files, or - for stdin")
    out: File = Field(description="the table to write")

    def run(self) -> None:
        if not (corpora := self.corpora(self.files)):
            raise UsageError("No text to count. Give FILES, --lang, --pairs or --dataset.")
        self.claim(self.out, folder=False)
        languages = self.count_text(corpora)
        write_counts({name: counts.words for name, counts in languages.items()}, self.out)
        for name, counts in languages.items():
            sizes, label = counts.sizes(), "" if name == UNNAMED else f"{name}: "
            print(
                f"{label}{sizes['words']:,} words, {sizes['distinct_words']:,} distinct: {self.out}"
            )


def next_steps(data: TokenizerData, path: Path) -> str:
    """Return the framing of `data`, which was saved to `path`, and Python that starts a model."""
    source, labels = map(describe_framing, data.framing)
    framing = f"A source is `{source}`, and its labels are `{labels}`."
    if tags := list(tags_of(data.source.backend).values()):
        framing += f" Start each source with the tag of its target, as in `{tags[0]} text`."

    imports = ["from transformers import AutoTokenizer, MarianConfig, MarianMTModel"]
    opening = f"AutoTokenizer.from_pretrained({str(path)!r})"
    if data.framing != Framing() or is_single_file(path):
        framing += " For these files, only mtvocab's own class gives both."
        imports = [
            imports[0].replace("AutoTokenizer, ", ""),
            "from mtvocab import TranslationTokenizer",
        ]
        opening = f"TranslationTokenizer.load({str(path)!r})"
    settings = [f"{key}={value}" for key, value in model_config(Needs.of(data)).items()]
    code = [
        *imports,
        f"tok = {opening}  # tok(sources, text_target=targets)",
        "model = MarianMTModel(MarianConfig(",
        *(f"    {', '.join(settings[start : start + 3])}," for start in range(0, len(settings), 3)),
        "))",
    ]
    return "\n".join([framing, "To start a model with these IDs:", "", *(f"  {n}" for n in code)])
