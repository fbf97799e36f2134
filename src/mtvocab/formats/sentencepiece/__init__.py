"""Reads and writes SentencePiece's model file."""
