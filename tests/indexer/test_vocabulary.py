import pytest

from textkin.errors import InputError
from textkin.indexer.records import Record
from textkin.indexer.vocabulary import CollectionCorpus, by_field
from textkin.text.keywords import keywords_many


@pytest.mark.parametrize("options", [{}, {"phrases": False}, {"segmenter": "bmm"}])
def test_a_collection_weighs_as_its_texts_do_through_changes(store, quick, faq, options):
    collection = store.create("faq", quick)
    asked, corpus = [record["text"] for record in faq[::9]], CollectionCorpus(collection)
    with pytest.raises(InputError, match="is empty"):
        keywords_many(asked, corpus=corpus)
    for change in (
        lambda: (collection.upsert(faq[:150]), collection.optimize()),
        lambda: collection.delete([record["id"] for record in faq[:150:7]]),
        lambda: collection.upsert(faq[150:]),
    ):
        change()
        expected = keywords_many(asked, corpus=[record.text for record in collection], **options)
        assert keywords_many(asked, corpus=corpus, **options) == expected != keywords_many(asked, **options)


def test_a_field_gives_categories():
    records = [Record("1", "a", {"tag": ["x", 2]}), Record("2", "b", {"tag": True}), Record("3", "c")]
    assert by_field(records, "tag") == (["a", "a", "b", "c"], ["x", "2", "true", ""])
    with pytest.raises(InputError, match="Choose from tag"):
        by_field(records, "tags")
