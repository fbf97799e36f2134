# Multi30k in the style of classic BPE. See multi30k.yaml for the files.
src: data/multi30k/train.de.gz
tgt: data/multi30k/train.en.gz
val_src: data/multi30k/val.de.gz
val_tgt: data/multi30k/val.en.gz
test_src: data/multi30k/test.de.gz
test_tgt: data/multi30k/test.en.gz

vocab_size: 8000
lowercase: true # shorter sequences, but translations come out without capitals
word_marker: suffix # hund</w>; splits at whitespace only, so punctuation joins its word
out: runs/multi30k-lowercase
