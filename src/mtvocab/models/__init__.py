"""Handles the model that goes with a tokenizer.

`files` reads and writes it, `fit` says whether it fits a tokenizer, and `adapting` carries it over
to another one.
"""
