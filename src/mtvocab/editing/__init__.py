"""Extends and shrinks any tokenizer: our own, a checkpoint's, or a lone SentencePiece model.

Start with `edits.py`, which has both edits from top to bottom. Each takes the same four steps:

1. The module of the tokenizer's kind reads it: `ours.py`, `tokenizer_json.py` or `pieces.py`.
2. `training/growing.py` or `training/shrinking.py` chooses the tokens, alike for every kind.
3. The module of the kind writes the result. `stock.py` helps with the classes of `transformers`.
4. `effects.py` measures what has changed, and prints it. `scoring.py` adds the model's view.

The commands then write the result with `saving.py`.
"""
