"""CTranslate2: a Marian or Bart model converted for serving, with its tokenizer beside it.

`ctranslate2`, torch and `transformers` are imported only once a conversion starts.
"""

from mtvocab.toolkits.ctranslate2.exporting import CTranslate2Exporter
from mtvocab.toolkits.ctranslate2.verifying import CTranslate2Verifier

__all__ = ["CTranslate2Exporter", "CTranslate2Verifier"]
