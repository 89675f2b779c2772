"""Listing records by filter, the fields to filter by, and reading a record in parts."""

import pytest

from tests.support import serving

PATH = "/v1/collections/shop"
MANUAL = "".join(f"# Chapter {n}\n\n" + "😀 The pump runs well.\n" * 60 + "\n" for n in range(30)).strip()
RECORDS = [
    {
        "id": f"r{n:04}",
        "text": "a red fox",
        "metadata": {"Team": team, "sku": f"Ab-{n}", "year": 2000 + n % 2},
    }
    for n, team in enumerate(["Billing", "billing ", "app"] * 500)
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("--store", tmp_path_factory.mktemp("store"), "--encoder", "tfidf") as running:
        manual = {"id": "manual", "text": MANUAL, "metadata": {"答案": "Yes.", "tags": ["a", "b"]}}
        running.call("POST", "/v1/collections", {"name": "shop"})
        assert running.call("POST", f"{PATH}/records", {"records": [*RECORDS[::-1], manual]})[0] == 200
        yield running


def test_records_are_listed_by_filter_in_pages(server):
    found = server.call("POST", f"{PATH}/list", {"where": {"Team": "app"}, "offset": 2, "limit": 2})[1]
    assert ([each["id"] for each in found["records"]], found["total"]) == (["r0008", "r0011"], 500)
    found = server.call("POST", f"{PATH}/list", {"limit": 1, "characters": 9})[1]
    assert (found["records"][0]["text"], found["total"], found["answer_fields"]) == (
        "# Chapter",
        1501,
        ["答案"],
    )


def test_every_way_to_filter_warns_of_an_unknown_field(server):
    for route, body in {"search": {"query": "fox"}, "neighbours": {"id": "r0001"}, "list": {}}.items():
        found = server.call("POST", f"{PATH}/{route}", {**body, "where": {"team": "app"}})[1]
        assert found["warnings"] == ["No record has the field 'team'. The nearest is 'Team'."]


def test_typed_fields_and_values_are_found_as_the_records_spell_them(server):
    fields = {each["name"]: each["values"] for each in server.call("GET", f"{PATH}/fields")[1]["fields"]}
    assert (sorted(fields["year"]), len(fields["sku"])) == ([2000, 2001], 100)
    for field, value, expected in [
        (" team", "BILLING", ["Team", ["Billing", "billing "]]),
        *(("SKU", f"ab-{n} ", ["sku", [f"Ab-{n}"]]) for n in range(6)),
        ("year", "２００１", ["year", [2001]]),
        ("year", "1990", ["year", [1990]]),
        ("sku", "12", ["sku", ["12"]]),
        ("tags", "B", ["tags", ["b"]]),
        ("colour", "red", [None, []]),
    ]:
        found = server.call("POST", f"{PATH}/spellings", {"field": field, "value": value})[1]
        assert [*found.values()] == expected


def test_a_long_text_is_read_in_parts_that_join_up(server):
    parts = [server.call("GET", f"{PATH}/text?id=manual")[1]]
    while parts[-1]["end"] < parts[-1]["characters"]:
        parts.append(server.call("GET", f"{PATH}/text?id=manual&start={parts[-1]['end']}")[1])
    assert len(parts) == 3
    assert "".join(part["text"] for part in parts) == MANUAL
    headings = [(each["text"], each["start"]) for part in parts for each in part["headings"]]
    assert headings == [(f"Chapter {n}", MANUAL.index(f"# Chapter {n}\n")) for n in range(30)]
    assert server.call("GET", f"{PATH}/text?id=gone")[0] == 404
