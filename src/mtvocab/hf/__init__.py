"""The two tokenizer classes and the glue to `datasets`. Importing them loads `transformers`."""
