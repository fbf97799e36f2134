"""CTranslate2: a Marian or Bart model converted for serving, with its tokenizer beside it.

`ctranslate2`, torch and `transformers` are imported only once a conversion starts.
"""

from mtvocab.toolkits.ctranslate2.exporting import ExportOptions

__all__ = ["ExportOptions"]
