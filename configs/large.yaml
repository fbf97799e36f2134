# Millions of pairs, in shards. The text is streamed, and its counts are thinned.
src: data/wmt/train-*.de.gz
tgt: data/wmt/train-*.en.gz
val_src: data/wmt/val.de
val_tgt: data/wmt/val.en

vocab_size: 32000
character_coverage: 0.9999 # crawled text has stray scripts; leave them to the bytes
out: runs/large
