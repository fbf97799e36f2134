"""Reading text: files, iterables and datasets all become blocks of lines in Arrow."""
