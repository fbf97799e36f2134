"""The model that goes with a tokenizer: whether it fits, opening it, and carrying it over."""
