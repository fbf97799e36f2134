# Runs from a fresh clone:  mtvocab train --config configs/sample.yaml
# Every flag of `mtvocab train` is a key here, and flags win.
# Paths are relative to the folder in which you run the command.
src: data/sample/train.de
tgt: data/sample/train.en

# Only measured, never trained on.
val_src: data/sample/val.de
val_tgt: data/sample/val.en

vocab_size: 1000 # 360 pairs cannot fill the default of 8,000
out: runs/sample
