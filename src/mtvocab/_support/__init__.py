"""Plumbing that knows nothing of tokenizers: files, threads, progress and Arrow arrays."""
