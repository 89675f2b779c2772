"""Looking through a collection without a query, on both back ends."""

from textkin.indexer.browsing import Spellings, listed, spellings
from textkin.indexer.search.filters import parse_filter


def test_records_are_listed_by_a_filter_as_it_was_typed(store):
    collection = store.create("shop", encoder=None, dim=2)
    records = [{"id": f"r{n:03}", "metadata": {"Team": "App" if n % 100 else "Billing"}} for n in range(301)]
    collection.upsert(records, [[1, n] for n in range(301)])
    collection.delete(["r100"])
    assert spellings(collection.backend, "shop", "team ", " BILLING") == Spellings("Team", ["Billing"])
    rows, total = listed(collection.backend, "shop", parse_filter({"Team": "Billing"}), 1, 5)
    assert [row.id for row in rows] == ["r200", "r300"]
    assert total == (3 if collection.backend.is_local else None)
