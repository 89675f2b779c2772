import http.client
import os
import socket
import struct
import sys
from contextlib import closing

import pytest

import textkin
from tests.support import run, serving
from textkin.errors import InputError
from textkin.server.app import OPERATIONS
from textkin.server.peers import is_another_user

SITE = "https://app.example"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture
def client(store):
    return lambda **settings: textkin.create_app(store, **settings).test_client()


def test_every_route_but_health_needs_a_key_and_a_read_key_changes_nothing(client, store):
    keyed = client(api_key="writer", read_key=["reader", "other"])
    store.create("name", None, 2)
    changing = set()
    for operation in OPERATIONS:
        path = operation.rule.replace("<", "").replace(">", "")

        def status(headers, operation=operation, path=path):
            return keyed.open(path, method=operation.method, json={}, headers=headers).status_code

        if path.startswith("/v1"):
            assert [status(headers) for headers in ({}, bearer("write"), bearer(""), bearer("é"))] == [
                401
            ] * 4
        if status(bearer("reader")) == 403:
            changing.add(operation.view.__name__)
    assert changing == {
        "create_collection",
        "drop_collection",
        "upsert_records",
        "delete_records",
        "index_file",
        "remove_source",
        "add_variant",
        "list_unanswered",
        "clear_unanswered",
        "index_documents",
        "find_readable",
        "dismiss_unanswered",
        "restore_entry",
        "delete_entry",
        "edit_entry",
        "add_entry",
    }
    assert [keyed.get(path).status_code for path in ("/health", "/metrics")] == [200, 401]
    assert keyed.get("/v1/service", headers=bearer("other")).json["access"] == "read"
    assert keyed.delete("/v1/collections/name", headers=bearer("writer")).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example:8000"}, 403),
        ({"Origin": SITE}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 201),
    ],
)
def test_a_page_on_another_site_gets_nowhere(client, headers, status):
    body = '{"name": "forged", "encoder": null, "dim": 2}'
    response = client().post(
        "/v1/collections", data=body, headers={"Content-Type": "application/json", **headers}
    )
    assert response.status_code == status
    assert "Access-Control-Allow-Origin" not in response.headers


def test_cors_admits_the_named_site_alone(client):
    keyed = client(cors=[SITE], api_key="writer")
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    invited, other = (
        keyed.options("/v1/collections", headers={"Origin": site, **asked}) for site in (SITE, SITE + ".net")
    )
    assert (invited.status_code, invited.headers["Access-Control-Allow-Origin"]) == (200, SITE)
    assert "Access-Control-Allow-Origin" not in other.headers
    assert client(cors=SITE).get("/v1/collections", headers={"Origin": SITE}).status_code == 200


def test_under_another_wsgi_server_a_remote_client_needs_a_key_or_the_waiver(client, monkeypatch):
    def status(app, **headers):
        return app.get(
            "/v1/collections", headers=headers, environ_base={"REMOTE_ADDR": "192.0.2.7"}
        ).status_code

    assert (status(client()), status(client(no_auth=True), Host="search.internal")) == (403, 200)
    monkeypatch.setenv("TEXTKIN_API_KEY", "first second")
    assert (status(client()), status(client(), **bearer("second"))) == (401, 200)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says whose a socket is.")
@pytest.mark.parametrize(("ending", "refused"), [("open", False), ("closed", True), ("reset", True)])
def test_a_client_that_has_left_no_owner_behind_is_not_taken_for_this_user(ending, refused):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        accepted, address = listener.accept()
        with accepted:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", ending == "reset", 0))
            if ending != "open":
                client.close()
            assert is_another_user(address, listener.getsockname()) == refused


def test_an_empty_key_is_no_key(client, tmp_path):
    with pytest.raises(InputError, match="not empty"):
        client(api_key=[""])
    refused = run(
        "serve",
        "--host",
        "0.0.0.0",
        "--store",
        tmp_path,
        ok=False,
        env={**os.environ, "TEXTKIN_API_KEY": " "},
    )
    assert "TEXTKIN_API_KEY" in refused.stderr


def test_logs_and_metrics_hold_no_keys_and_no_text(tmp_path):
    with serving("--store", tmp_path, "--api-key", "s3cret", "--access-log") as server:
        headers = {**bearer("s3cret"), "X-Request-ID": "trace-1"}
        server.call("POST", "/v1/collections/private/search?q=private", {"query": "private"}, headers)
        server.call("GET", "/private", headers=bearer("private"))
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("GET", "/metrics", headers=headers)
            response = connection.getresponse()
            metrics = response.read().decode()
        server.process.terminate()
        log = server.process.stderr.read()
    assert response.headers["X-Request-ID"] == "trace-1"
    assert (
        'textkin_requests_total{method="POST",route="/v1/collections/<name>/search",status="404"} 1'
        in metrics
    )
    assert "trace-1 POST /v1/collections/<name>/search 404" in log
    assert not any(secret in log + metrics for secret in ("private", "s3cret"))


def test_an_unforeseen_error_is_logged_without_its_message(store, caplog, monkeypatch):
    app = textkin.create_app(store)
    app.extensions["textkin"].warm.wait()
    monkeypatch.setattr(store, "open", int)
    response = app.test_client().get("/v1/collections/private")
    assert response.status_code == 500
    assert response.headers["X-Request-ID"] in caplog.text
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text + response.text
