"""Handles the model that goes with a tokenizer.

`files` reads and writes it, `token_ids` finds the IDs in its settings, and `fit` says whether it
fits a tokenizer. `adapting` carries it over to another one, and `running` lets it judge the result.
"""
