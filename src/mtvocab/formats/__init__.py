"""Tokenizer file formats, one module or folder each. They know no toolkit."""
