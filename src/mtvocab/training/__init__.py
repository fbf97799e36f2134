"""Learns a vocabulary from counts, so that the text is read only once, and edits one.

`counting` turns text into word counts, and `piece_counts` those into counts of pieces. `alphabet`
chooses the characters, `thinning` scales the counts down if there are many, and `bpe` has the
trainer of `tokenizers` learn the merges. `train` puts these steps together.
"""
