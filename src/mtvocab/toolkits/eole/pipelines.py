"""Works out which transforms EOLE applies to each corpus in training, and to text in prediction."""

from dataclasses import dataclass
from typing import NamedTuple

from mtvocab.core.vocabulary import Role
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.keys import SUBWORD_TRANSFORMS, Key

TOKENIZERS = (*SUBWORD_TRANSFORMS, "huggingface_tokenize")
AFFIXES = ("prefix", "suffix")
FILTERS = ("filtertoolong", "filtertooshort")  # prediction leaves them out
DROP_SENTENCES = (*FILTERS, "clean")  # they change no ID of a sentence that they keep
# These vary the text that a model is trained on. Text to translate needs none of them.
AUGMENTING = ("uppercase", "docify", "bart", "switchout", "tokendrop", "tokenmask")
REWRITING = (
    *("normalize", "inlinetags", "fuzzymatch", "terminology"),
    "insert_mask_before_placeholder",
)
VALIDATION = "valid"  # the name of the corpus that is not trained on


class Affix(NamedTuple):
    """Holds the text that `prefix` or `suffix` adds to a sentence, and its key in the config."""

    text: str | None  # None if the key is not set
    key: Key

    @property
    def tokens(self) -> list[str]:
        return self.text.split(" ") if self.text else []


@dataclass(frozen=True)
class Pipeline:
    """Lists the transforms that one corpus goes through, or the text to translate."""

    config: Config
    corpus: str | None  # None stands for `eole predict`
    key: Key  # that lists the transforms
    transforms: list[str]

    @property
    def name(self) -> str:
        """What messages call it."""
        return "`eole predict`" if self.corpus is None else f"the corpus {self.corpus}"

    @property
    def tokenizes(self) -> bool:
        return not set(self.transforms).isdisjoint(TOKENIZERS)

    def affix(self, transform: str, role: Role) -> Affix:
        """Return what `transform`, `prefix` or `suffix`, adds to one side: nothing, if unlisted."""
        name = f"{role}_{transform}"
        corpus = VALIDATION if self.corpus is None else self.corpus
        text = getattr(self.config.corpora.get(corpus), name, None)
        key: Key = ("data", corpus, name)
        # Training saves the validation corpus's affixes with the model, for prediction.
        if self.corpus is None and (self.config.trained or not text):
            text = self.config.options(transform).get(name, "")
            key = ("transforms_configs", transform, name)
        return Affix(text if transform in self.transforms else "", key)


def corpus_pipelines(config: Config) -> list[Pipeline]:
    """Return the pipeline of each corpus: its own list of transforms, or else the top-level one."""
    return [
        Pipeline(config, name, ("transforms",), config.keys.transforms)
        if corpus.transforms is None
        else Pipeline(config, name, ("data", name, "transforms"), corpus.transforms)
        for name, corpus in config.corpora.items()
    ]


def prediction_pipeline(config: Config) -> Pipeline:
    """Return the pipeline of `eole predict`, with the model that has been or will be trained.

    It is the model's top-level list, which training replaces by that of the validation corpus.
    """
    valid = None if config.trained else config.corpora.get(VALIDATION)
    key: Key = ("transforms",)
    transforms = config.keys.transforms
    if valid and valid.transforms:
        key, transforms = ("data", VALIDATION, "transforms"), valid.transforms
    return Pipeline(config, None, key, [name for name in transforms if name not in FILTERS])


def all_pipelines(config: Config) -> list[Pipeline]:
    return [*corpus_pipelines(config), prediction_pipeline(config)]


def named_transforms(config: Config) -> dict[str, Key]:
    """Return every transform that the config names, with a key that lists it.

    Training sets them all up, even one that no corpus uses.
    """
    listed = {name: each.key for each in corpus_pipelines(config) for name in each.transforms}
    return dict.fromkeys(config.keys.transforms, ("transforms",)) | listed
