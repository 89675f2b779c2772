"""Looking at a file before it is used, and indexing it with the roles that a person chose."""

import pytest

from textkin.files.source import Source
from textkin.indexer.ingest.columns import read_columns


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("如何退款,联系客服\n怎么开发票,在订单页\n", ["如何退款", "联系客服"]),
        ("1,Where is my parcel\n2,Can I pay by card\n", ["1", "Where is my parcel"]),
        ("Refunds,Ask us\nDelivery,Two days\nInvoices,By mail\nCards,Yes\n", ["Refunds", "Ask us"]),
        ("nr,remark\nr1,fine\n", ["r1", "fine"]),
        ("客户问,回答\n如何退款,联系客服\n", ["如何退款", "联系客服"]),
        ("Our FAQ,,\nid,question,answer\n1,Why?,Because\n", ["1", "Why?", "Because"]),
    ],
)
def test_the_first_row_of_data_is_shown_with_or_without_a_header(tmp_path, content, first):
    (path := tmp_path / "a.csv").write_text(content)
    assert read_columns(Source(path, "a.csv"), "records").rows[0] == first


def test_pairs_without_a_header_get_their_roles_by_number(tmp_path):
    (path := tmp_path / "a.tsv").write_text("a cat\t猫\t1\na dog\t税\t0\n")
    found = read_columns(Source(path, "a.tsv"), "pairs")
    assert found.roles == {"text_field": ["1", "2"], "label_field": ["3"]}
