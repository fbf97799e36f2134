"""Answers one question: does another file or folder give the IDs of a tokenizer?

`verify.py` opens the tokenizer, and hands an empty `Findings` to the toolkit whose files the other
side is. That toolkit lays each of its vocabularies beside ours as a `Side`, and records what
differs, what is the same and what it had to leave out. The `Verdict` follows from that.
"""
