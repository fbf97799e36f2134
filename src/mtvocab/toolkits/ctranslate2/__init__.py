"""CTranslate2: a Marian or Bart model converted for serving, with its tokenizer beside it.

`folder.py` is the toolkit. `converting.py` needs `ctranslate2`, torch and `transformers`, so it is
imported only once a conversion starts.
"""
