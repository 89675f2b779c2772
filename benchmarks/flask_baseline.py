"""The usual recipe: Flask, sentence-transformers and a flat FAISS index, on textkin's WSGI server."""

import json
import sys
from functools import partial
from pathlib import Path

from granian import Granian
from granian.constants import Interfaces


def make_app(folder, model_folder):
    import faiss
    import numpy as np
    from flask import Flask, request
    from sentence_transformers import SentenceTransformer

    model, vectors = SentenceTransformer(model_folder, device="cpu"), np.load(folder / "vectors.npy")
    records, index = json.loads((folder / "records.json").read_bytes()), faiss.IndexFlatIP(vectors.shape[1])
    faiss.normalize_L2(vectors)
    index.add(vectors)
    app = Flask("baseline")
    app.get("/health/ready")(dict)

    @app.post("/v1/collections/texts/search")
    def search():
        scores, places = index.search(model.encode([request.json["query"]], normalize_embeddings=True), 10)
        return {
            "hits": [
                {**records[place], "score": float(score)}
                for score, place in zip(scores[0], places[0], strict=True)
            ]
        }

    @app.post("/v1/embeddings")
    def embed():
        return {"data": [{"embedding": model.encode(request.json["input"])[0].tolist()}]}

    return app


if __name__ == "__main__":
    folder, model_folder, threads, port = sys.argv[1:]
    server = Granian(
        "baseline", "127.0.0.1", int(port), interface=Interfaces.WSGI, blocking_threads=int(threads)
    )
    server.serve(target_loader=partial(make_app, Path(folder), model_folder), wrap_loader=False)
