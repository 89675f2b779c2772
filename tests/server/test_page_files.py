"""Adding files on the page."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.server.browsing import upload


def test_a_collection_from_a_dropped_file_to_its_deletion(visit, server):
    table = "\n".join(["nr,remark", *(f"r{n:02},第{n}条留言" for n in range(21))])
    page = visit("collections")
    page.get_by_label("Encoder").select_option("tfidf")
    dropped = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], '留言 1.csv')); return d }",
        table,
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="remark").click()
    page.get_by_label("Id column").fill("nr")
    page.keyboard.press("Enter")
    expect(page.locator(".success")).to_contain_text("21 added")
    expect(page.locator(".record")).to_have_count(20)

    page.get_by_role("button", name="Next").click()
    page.get_by_role("button", name="Delete the record r20").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".record")).to_have_count(20)

    path = f"/v1/collections/{quote('留言-1')}"
    upload(page, "留言 1.csv", b"id,text\nr00,changed")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Delete the collection").click()
    page.get_by_role("dialog").press("Escape")
    records = server.call("GET", f"{path}/records")[1]["records"]
    assert [record["text"] for record in records] == [f"第{n}条留言" for n in range(20)]
    page.get_by_role("button", name="Delete the collection").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".shelf strong")).to_have_text(["faq", "odd"])
    assert server.call("GET", path)[0] == 404


def test_a_person_may_name_the_encoding(visit, server):
    page = visit("collections")
    page.get_by_label("Into the collection").fill("big5")
    upload(page, "a.csv", "備註,頁\n繁體中文的句子,1\n".encode("big5"))
    page.get_by_label("Encoding").select_option("big5")
    page.get_by_label("Text column").fill("備註")
    page.keyboard.press("Enter")
    expect(page.locator(".text")).to_have_text(["繁體中文的句子"])
    server.call("DELETE", "/v1/collections/big5")
