import csv
from pathlib import Path

import numpy as np
import pytest

import textkin


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TEXTKIN_STORE", raising=False)


@pytest.fixture(scope="session")
def tickets():
    """Texts by subject."""
    return {
        "refund": ["退款多久到账", "退款还没到账", "退款被拒绝", "退款到哪里了", "怎么退款"],
        "parcel": [
            "track my parcel",
            "my parcel is late",
            "parcel not delivered",
            "where is my parcel",
            "lost parcel",
        ],
        "password": [
            "reset my password",
            "forgot password",
            "password is wrong",
            "change password",
            "new password",
        ],
    }


@pytest.fixture
def examples(tickets):
    return [(text, label) for label, texts in tickets.items() for text in texts]


@pytest.fixture(scope="session")
def read_csv():
    def read(path):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read


class Given(textkin.Encoder):
    def __init__(self, vectors):
        self.spec, self.vectors, self.dim = textkin.Spec("given"), vectors, len(next(iter(vectors.values())))

    def embed_batch(self, texts, role):
        return textkin.Embedding.of(np.array([self.vectors[text] for text in texts], np.float32))


@pytest.fixture(scope="session")
def given():
    """Makes an encoder from each text's vector."""
    return Given
