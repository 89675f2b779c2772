import pytest
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from textkin.embeddings.granite import CHECKPOINTS
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.runtime.hub import locate
from textkin.runtime.tokenizer import Tokenizer, load_tokenizer

AWKWARD = st.lists(
    st.sampled_from([*"ab Z9\n\t.，的密码é\u0301ＧＰ😀\u200b\0▁𠀀", "password", "ing", "重置"])
).map("".join)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(model, marks=pytest.mark.large_model)
        for model in (DEFAULT_MODEL, CHECKPOINTS["granite"].model)
    ],
    ids=["unigram", "bpe"],
)
def both(request):
    files = locate(request.param)
    return load_tokenizer(files).folder, transformers.AutoTokenizer.from_pretrained(files.folder)


@settings(max_examples=300)
@given(AWKWARD | st.text())
@example("如何重置 my Wi-Fi password？")
@example(".\0\n")
@example("-" * 150 + " " * 150)
def test_a_short_text_gets_the_reference_tokens_without_loading_the_vocabulary(both, text):
    ours, reference = Tokenizer(both[0]), both[1]
    assert [*ours.opening, *ours.ids([text])[0], *ours.closing] == reference(text)["input_ids"]
    offsets = reference(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    assert ours.starts([text]) == [[start for start, _ in offsets]]
    assert ours._whole is None


def test_many_texts_and_special_tokens_get_the_reference_tokens(both, sentences):
    ours, reference = Tokenizer(both[0]), both[1]
    for texts, loads_whole in ((sentences, False), (["a <mask> b </s> [MASK]"], True), (sentences, True)):
        assert ours.ids(texts) == reference(texts, add_special_tokens=False)["input_ids"]
        assert (ours._whole is not None) == loads_whole
    assert ours.reads_chinese
