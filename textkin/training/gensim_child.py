"""Trains word vectors. It runs as a script, on whichever Python has gensim, so it imports no textkin.

Its arguments are the corpus, the output and Word2Vec's settings as JSON. It prints the number of words,
and then a line after each epoch.
"""

import json
import sys

if __name__ == "__main__":
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    corpus, output, settings = sys.argv[1:]
    model = Word2Vec(**json.loads(settings))
    model.build_vocab(corpus_file=corpus)
    print(len(model.wv), flush=True)
    if len(model.wv) > 1:
        counter = CallbackAny2Vec()
        counter.on_epoch_end = lambda _model: print(flush=True)
        model.train(
            corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs, callbacks=[counter]
        )
        model.wv.save_word2vec_format(output, binary=True)
