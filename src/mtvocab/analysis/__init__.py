"""Measures what a vocabulary does to text. Each result is data, which `display` draws."""
