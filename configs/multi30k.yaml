# Multi30k German-English: small data in related languages, so 8,000 joint tokens.
# Put the raw files of github.com/multi30k/dataset in data/multi30k (test is Flickr 2016).
src: data/multi30k/train.de.gz
tgt: data/multi30k/train.en.gz
val_src: data/multi30k/val.de.gz
val_tgt: data/multi30k/val.en.gz
test_src: data/multi30k/test.de.gz
test_tgt: data/multi30k/test.en.gz

vocab_size: 8000
min_frequency: 2 # a pair seen once is not merged
out: runs/multi30k
