"""Visits to the web page, which fail on a console error or an outside request."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

expect.set_options(timeout=60_000)

ROOT = Path(__file__).parents[2]
HTML = "<img src=x onerror=alert(1)><b>bold</b>"
BOOK = (
    "The weather was mild all week. " * 80 + "😀 The giraffe ate acacia leaves. " + "Trains ran late. " * 80
)
ODD = [
    {"id": "emoji", "text": "😀😀𠮷 the zebra crossing", "metadata": {"code": "7"}},
    {"id": f"{HTML}/&#?", "text": HTML, "metadata": {"<i>": HTML, "code": "<u>", "long": "x" * 300}},
    {"id": "book", "text": BOOK, "metadata": {"code": "8"}},
]


@contextmanager
def visiting(browser, server, address, refusals=False, **options):
    origin, faults = f"http://127.0.0.1:{server.port}/", []

    def logged(message):
        if message.type == "error" and not (refusals and "Failed to load resource" in message.text):
            faults.append(message.text)

    with browser.new_context(base_url=origin, **options) as context:
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith((origin, "blob:")) or faults.append(sent.url))
        page.goto(f"/#{address}")
        yield page
    assert not faults


def upload(page, name, content):
    page.set_input_files(".drop [type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def shows(page, server, route, **body):
    """Waits until the page lists just what the API answers."""
    hits = server.call("POST", f"/v1/collections/faq/{route}", body)[1]["hits"]
    assert hits
    expect(page.locator(".hits code")).to_have_text([hit["id"] for hit in hits])
    return hits


def add_file(page, name, content, into=None):
    """Uploads to the open collection, or `into` a new one, and confirms the preview."""
    upload(page, name, content)
    preview = page.locator("dialog.preview")
    if into:
        preview.get_by_label("Into the collection").select_option(label="A new collection…")
        preview.get_by_label("Its name").fill(into)
    preview.locator("> .row > button").last.click()
