"""A tokenizer as data: its pipeline, its numbering and the folder that it is saved in."""
