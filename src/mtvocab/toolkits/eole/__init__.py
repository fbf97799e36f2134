"""EOLE: its vocabulary file, how it numbers the rows, and its config."""
