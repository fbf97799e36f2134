"""The SentencePiece model file."""
