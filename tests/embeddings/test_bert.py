import numpy as np
import pytest
import torch
import transformers

import textkin
from tests.support import cosines, small_model
from textkin.embeddings.bert import DEFAULT_MODEL
from textkin.errors import InputError
from textkin.runtime.hub import locate

APPLES = [
    "水果中很多对人有好处，我最喜欢苹果",
    "我喜欢在饭吃不同水果，比如苹果",
    "外国手机有很多都不错，像苹果",
]


def hidden_states(folder, texts):
    """Each text's array of layers by tokens by width."""
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    with torch.no_grad():
        outputs = [
            model(tokenizer(text.lower(), return_tensors="pt").input_ids, output_hidden_states=True)
            for text in texts
        ]
    return [torch.cat(output.hidden_states).numpy() for output in outputs]


@pytest.mark.large_model
def test_the_default_is_the_last_four_layers_of_transformers():
    texts = [*APPLES, "我想买GPU", "我想买SSD"]
    vectors = textkin.load_encoder("bert,precision=fp32").encode(texts)
    expected = [
        states[-4:].mean(axis=(0, 1)) for states in hidden_states(locate(DEFAULT_MODEL).folder, texts)
    ]
    np.testing.assert_allclose(vectors, expected, atol=1e-4)
    assert cosines(vectors[0], vectors[1:3]) == pytest.approx([0.882, 0.825], abs=1e-3)
    assert cosines(vectors[3], vectors[4]) < 0.99


@pytest.mark.parametrize(("kind", "runtime"), [("bert", "onnx"), ("bert", "torch"), ("modernbert", "onnx")])
@pytest.mark.parametrize(
    ("options", "pool"),
    [
        ({"combine": "sum"}, lambda states: states[1:].sum(axis=0).mean(axis=0)),
        ({"layers": "first-last"}, lambda states: states[[1, 4]].mean(axis=(0, 1))),
        ({"layers": [0, -3], "pooling": "max"}, lambda states: states[[0, 2]].mean(axis=0).max(axis=0)),
        ({"layers": "last", "pooling": "cls"}, lambda states: states[4, 0]),
    ],
)
def test_each_way_to_read_the_layers(tmp_path, kind, runtime, options, pool):
    folder, texts = small_model(tmp_path, kind), ["one two three four five", "one two three four"]
    encoder = textkin.load_encoder(f"bert:{folder},precision=fp32", runtime=runtime, **options)
    np.testing.assert_allclose(
        encoder.encode(texts), list(map(pool, hidden_states(folder, texts))), atol=1e-4
    )


@pytest.mark.large_model
def test_a_layer_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="from 0 to 12"):
        textkin.load_encoder("bert,layers=13")
