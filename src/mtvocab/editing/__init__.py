"""Extends and shrinks any tokenizer: our own, a checkpoint's, or a lone SentencePiece model.

`training/` decides which tokens come and go, in the same way for all of them. An `Editor` knows
how its kind of tokenizer is read and written, and `edits.py` runs an edit and measures its effect.
"""
