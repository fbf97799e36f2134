# One vocabulary for German, English and French, in every direction. See multi30k.yaml for the files.
lang:
  de: data/multi30k/train.de.gz
  en: data/multi30k/train.en.gz
  fr: [data/multi30k/train.fr.gz] # a language can have several files, or a glob
val_lang:
  de: data/multi30k/val.de.gz
  en: data/multi30k/val.en.gz
  fr: data/multi30k/val.fr.gz

vocab_size: 12000
language_tags: auto # <2de>, <2en>, <2fr>
temperature: 5 # a language with less text still gets its share of the merges
symbols: ["<BT>"] # to mark back-translated sources
required_characters: "€+%" # captions have few of these, but users will type them
out: runs/many-to-many
