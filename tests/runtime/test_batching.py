from hypothesis import given
from hypothesis import strategies as st

from textkin.runtime.batching import chunk_texts, map_chunks, plan_batches


@given(st.lists(st.integers(1, 40)), st.integers(1, 100), st.sampled_from([0, 0.25]))
def test_every_text_runs_once_within_the_budget_or_alone(lengths, budget, padding):
    batches = plan_batches(lengths, budget, padding=padding)
    assert sorted(position for batch in batches for position in batch) == list(range(len(lengths)))
    for batch in batches:
        sizes = [lengths[position] for position in batch]
        assert len(batch) == 1 or len(batch) * max(sizes) <= budget
        assert min(sizes) >= max(sizes) * (1 - padding)


def test_batches_are_filled():
    assert plan_batches([5, 500, 5, 5, 5], 15) == [[1], [0, 2, 3], [4]]


@given(st.lists(st.text(max_size=30)))
def test_chunks_cover_the_texts_within_both_limits(texts):
    chunks = [texts[chunk] for chunk in chunk_texts(texts, count=4, characters=20)]
    assert [text for chunk in chunks for text in chunk] == texts
    assert all(len(chunk) == 1 or (len(chunk) <= 4 and len("".join(chunk)) <= 20) for chunk in chunks)


def test_chunks_worked_on_together_come_back_in_order():
    texts = list(map(str, range(20_000)))
    results = list(map_chunks(list, texts, threads=2))
    assert all(texts[chunk] == result for chunk, result in results)
    assert [text for _, result in results for text in result] == texts
