# Distant languages share almost no subwords, so each side gets its own vocabulary.
src: data/en-zh/train.en
tgt: data/en-zh/train.zh
val_src: data/en-zh/val.en
val_tgt: data/en-zh/val.zh

separate: true
src_vocab_size: 16000
tgt_vocab_size: 24000 # thousands of these are single characters
character_coverage: 0.9995 # the rarest characters get no token, and are spelled as bytes
unicode_form: nfc # nfkc would rewrite ，and ？ as ASCII
out: runs/english-chinese
