"""Visits to the web page, which fail on a console error or an outside request."""

from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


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
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})
