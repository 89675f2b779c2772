import pytest
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.runtime.hub import locate
from textkin.runtime.tokenizer import Tokenizer, load_tokenizer

AWKWARD = st.lists(
    st.sampled_from([*"ab Z9\n\t.，的密码é\u0301ＧＰ😀\u200b\0▁𠀀", "password", "ing", "重置"])
).map("".join)


@pytest.fixture(scope="module")
def both():
    files = locate(DEFAULT_MODEL)
    return Tokenizer(load_tokenizer(files)._folder), transformers.AutoTokenizer.from_pretrained(files.folder)


@settings(max_examples=400)
@given(AWKWARD | st.text())
@example("如何重置 my Wi-Fi password？")
def test_a_short_text_gets_the_reference_tokens_without_loading_the_vocabulary(both, text):
    ours, reference = both
    assert [*ours.opening, *ours.ids([text])[0], *ours.closing] == reference(text)["input_ids"]
    offsets = reference(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    assert ours.starts([text]) == [[start for start, _ in offsets]]
    assert ours._whole is None


def test_special_tokens_and_long_texts_get_the_reference_tokens(both, sentences):
    ours, reference = Tokenizer(load_tokenizer(locate(DEFAULT_MODEL))._folder), both[1]
    for texts in (["a <mask> b </s>"], sentences):
        assert ours.ids(texts) == reference(texts, add_special_tokens=False)["input_ids"]
