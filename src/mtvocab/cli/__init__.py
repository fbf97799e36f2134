"""The `mtvocab` command: the only layer that parses arguments, prints results and exits."""
