"""Measures what a tokenizer does to text. Each result is data, and prints itself as tables.

To follow a measurement, start at `corpus.measure`. It reads the texts once, and feeds each to a
`meter.Meter`, and each two that are aligned to the checks in `pairs`.
"""
