"""What whitening and int8 do to bert, and the classic encoders' speed beside their peers."""

import tempfile
import time
from functools import partial

import jieba
import numpy as np
import torch
import transformers
from gensim.models import KeyedVectors
from harness import arguments, corpus, heading, interleave, pairs, ratio, row, spearman, verdict
from sklearn.feature_extraction.text import TfidfVectorizer

import textkin
from textkin.embeddings.bert import DEFAULT_MODEL
from textkin.runtime.hub import locate


def quality(data):
    left, right, labels = pairs(data, "stsb-zh.test")
    heading("bert on stsb-zh", "plain (about 53.5)", "whiten=256 (63.5)")
    for precision in ("auto", "fp32"):
        whitened = textkin.load_encoder("bert,whiten=256", precision=precision).fit(left + right)
        scores = (f"{spearman(each.encode(left + right), labels):.2f}" for each in (whitened.inner, whitened))
        row(whitened.inner.engine.precision, *scores)


def speed(data):
    texts = corpus(data, "zh_nlpcc2017_headlines", 20_000)
    heading("texts a second", "textkin", "peer", "ratio", "target")

    def race(name, ours, theirs, texts, *target):
        times = interleave({"ours": partial(ours, texts), "theirs": partial(theirs, texts)})
        lead = ratio(times["theirs"], times["ours"])
        row(
            name,
            *(f"{len(texts) / np.median(seconds):,.0f}" for seconds in times.values()),
            f"{lead:.1f}",
            verdict(lead, *target),
        )

    word2vec, start = textkin.load_encoder("word2vec"), time.perf_counter()
    word2vec.encode(texts)
    row("word2vec, no word cached", f"{len(texts) / (time.perf_counter() - start):,.0f}", "", "", "")

    def gensim_of(texts, dim):
        words, keyed = list({word for text in texts for word in jieba.lcut(text)}), KeyedVectors(dim)
        keyed.add_vectors(words, np.random.default_rng(0).random((len(words), dim), np.float32))
        return keyed

    def mean_vectors(keyed, texts):
        return np.array([keyed.get_mean_vector(jieba.lcut(text), pre_normalize=False) for text in texts])

    gensim = partial(mean_vectors, gensim_of(texts, word2vec.dim))
    race("word2vec; jieba + gensim", word2vec.encode, gensim, texts, 10, 20)
    paragraphs = corpus(data, "zh_peoples_daily_199801", 10_000)
    keyed = gensim_of(paragraphs, 300)
    with tempfile.TemporaryDirectory() as folder:
        spelt = [word for word in keyed.index_to_key if word.strip()]
        keyed.vectors_for_all(spelt).save_word2vec_format(f"{folder}/words.bin", binary=True)
        ours = textkin.load_encoder(f"word2vec:{folder}/words.bin").encode
    race(
        "word2vec:FILE on paragraphs; jieba + gensim", ours, partial(mean_vectors, keyed), paragraphs, 10, 20
    )

    def scikit(texts):
        return TfidfVectorizer(tokenizer=jieba.lcut, token_pattern=None).fit_transform(texts)

    for spec in ("tfidf", "tfidf,units=words"):
        tfidf = textkin.load_encoder(spec)
        race(
            f"{spec}, fit and encode; jieba + scikit-learn",
            lambda texts, tfidf=tfidf: tfidf.fit(texts).encode(texts),
            scikit,
            texts,
            5,
        )

    folder = locate(DEFAULT_MODEL).folder
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )

    @torch.inference_mode()
    def sorted_batches(texts):
        ordered = sorted(map(str.lower, texts), key=len)
        for start in range(0, len(ordered), 32):
            inputs = tokenizer(ordered[start : start + 32], padding=True, return_tensors="pt")
            states, mask = (
                model(**inputs, output_hidden_states=True).hidden_states,
                inputs["attention_mask"][..., None],
            )
            yield (sum(states[-4:]) / 4 * mask).sum(1) / mask.sum(1)

    race(
        "bert; transformers",
        textkin.load_encoder("bert,device=cpu").encode,
        lambda texts: list(sorted_batches(texts)),
        texts[:320],
        2,
    )


if __name__ == "__main__":
    options = arguments(__doc__, only="")
    for part in (speed, quality):
        if options.only in ("", part.__name__):
            part(options.data)
