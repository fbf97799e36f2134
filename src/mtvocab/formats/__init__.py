"""The file formats that opening and saving a tokenizer need. Nothing here knows a toolkit."""
