"""Learns a vocabulary from counts, so that the text is read only once, and edits one.

Start at `train`. `counting` turns text into word counts, `pieces` turns those into counts of pieces
and chooses the alphabet, and `merging` has the trainer of `tokenizers` learn the merges. `growing`
learns the tokens that an edit could add, `choosing` picks among them, and `shrinking` picks those
that an edit drops.
"""
