"""Turns text into IDs and back, in bulk. Every path here gives the IDs of the plain call.

The plain call, `backend.encode(line)`, normalises, splits and merges each line anew. But words
repeat, so `BulkEncoder` does each step once for each distinct input, and Arrow copies the results
to where they belong. Where a shortcut could give other IDs, it falls back on a slower way.

This is what happens to the line `der Hund, der bellt`:

1. `bulk` cuts it at spaces, and keeps each distinct word once: `der`, `Hund,` and `bellt`.
   Fallback: if a word's IDs could depend on its neighbours, as in most pipelines that are not
   ours, whole lines get the plain call, and the other steps are skipped.
2. `word_cache` has the IDs of the words of earlier blocks, say of `der`. The others go on.
   Fallback: a word that holds a language tag or another added token gets the plain call on its
   own, and so does every word if `core.pipeline.recognise` does not know the pipeline.
3. `splitter` normalises the words, and cuts them where the kind of character changes: `▁Hund`,
   `,` and `▁bellt`. These are pieces, the stretches within which BPE may merge.
   Fallback: a word with a symbol, or with a digit under `split_digits`, is cut by the real
   pre-tokenizer.
4. `piece_encoder` has the model merge each distinct piece: `▁Hund`, `,` and `▁bell` `t`. To save
   calls, it joins many pieces into one long word, with a separator that no merge takes in.
   Fallback: if the model treats the ends of a word in a way of their own, as with the suffix
   marker, the separator is an added token, and the model sees one piece at a time.
   On much text, `fast` has gigatoken do this step, if that is installed and passes a probe.
5. `bulk` gathers the IDs of the pieces into words, and those of the words into the line.

Each shortcut says in its docstring what it buys. `benchmarks/run.py shortcuts` switches them off
one by one. One that gains under a tenth on every text, with either engine, is not worth its code.

`batches` then frames the IDs for a model, and `decoding` turns them back into text. `dropout` is a
path of its own, which starts from the plain IDs, undoes their merges, and makes them again.
"""
