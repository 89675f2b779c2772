"""Overload, uploads and shutdown, on a real server."""

import gzip
import http.client
import json
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
from filelock import FileLock

import textkin
from tests.support import run, serving
from textkin.server.admission import Gate
from textkin.server.board import Board

RAW = {"Content-Type": "application/octet-stream"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("--store", tmp_path_factory.mktemp("store"), "--queue", 4, "--max-upload-mb", 1) as running:
        yield running


def finished(server, started):
    status, job = started
    assert status == 202, job
    while job["status"] in ("queued", "running"):
        time.sleep(0.05)
        job = server.call("GET", f"/v1/jobs/{job['id']}")[1]
    return job


def half_sent(stack, server, path, body):
    """A request whose body ends only when the function returned is called."""
    data = json.dumps(body).encode()
    connection = stack.enter_context(
        closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120))
    )
    headers = {"Content-Type": "application/json", "Content-Length": len(data), "Expect": "100-continue"}
    connection.request("POST", path, None, headers)
    assert b" 100 " in connection.sock.recv(100)  # The server has begun to read it.
    connection.send(data[:-1])

    def finish():
        connection.send(data[-1:])
        return connection.getresponse().status

    return finish


def wait_for_queue(server, name, count):
    while f'textkin_queued{{queue="{name}"}} {count}.0' not in server.raw("GET", "/metrics")[1].decode():
        time.sleep(0.02)


def test_no_one_client_fills_a_queue_and_a_full_one_holds_up_no_search(tmp_path):
    keys = {name: {"Authorization": f"Bearer {name}"} for name in "abc"}
    settings = {"env": {**os.environ, "TEXTKIN_API_KEY": "a b c"}, "workers": 2}
    with serving("--store", tmp_path, "--queue", 4, **settings) as server, ThreadPoolExecutor(6) as pool:
        server.headers = keys["a"]
        server.call("POST", "/v1/collections", {"name": "own", "encoder": None, "dim": 1})
        write = "POST", "/v1/collections/own/records", {"records": [{"id": "a"}], "vectors": [[1]]}
        with FileLock(tmp_path / "write.lock"):  # As another process does while it writes.
            held = [pool.submit(server.call, *write) for _ in range(5)]
            wait_for_queue(server, "heavy", 5)
            response, body = server.raw(*write)
            assert (response.status, response.headers["Retry-After"]) == (429, "1")
            assert b"Your share" in body
            held.append(pool.submit(server.call, *write, keys["b"]))
            wait_for_queue(server, "heavy", 6)
            assert server.call(*write, keys["c"])[1]["error"]["message"].startswith("The heavy queue is full")
            paths = "/v1/collections", "/health", "/health/ready"
            assert [server.call("GET", path)[0] for path in paths] == [200] * 3
        assert [each.result()[0] for each in held] == [200] * 6
        wait_for_queue(server, "heavy", 0)


def test_waiting_clients_take_turns():
    gate, served = Gate("light", Board(), 1, 8), []

    def ask(client):
        gate.enter(client)
        served.append(client)
        gate.leave(client)

    gate.enter("a")
    with ThreadPoolExecutor(5) as pool:
        for count, client in enumerate("aaabc", 2):
            pool.submit(ask, client)
            while len(gate) < count:
                time.sleep(0.001)
        gate.leave("a")
    assert "".join(served) == "abcaa"


def lines_of(numbers):
    return "\n".join(f"line {number}" for number in numbers).encode()


def wait_until_running(server, job):
    while not server.call("GET", f"/v1/jobs/{job['id']}")[1]["total"]:
        time.sleep(0.02)


def test_a_cancelled_job_stops_between_batches_and_removes_nothing(tmp_path):
    path, reader = "/v1/collections/c/files/a.txt?encoder=tfidf&sync=true", {"Authorization": "Bearer r"}
    with serving("--store", tmp_path, "--api-key", "w", "--read-key", "r") as server:
        server.headers = {"Authorization": "Bearer w"}
        first = finished(server, server.call("PUT", path, b"kept", RAW))
        with FileLock(tmp_path / "write.lock"):
            running, queued = (server.call("PUT", path, lines_of(range(9000)), RAW)[1] for _ in range(2))
            wait_until_running(server, running)
            assert server.call("DELETE", f"/v1/jobs/{running['id']}", None, reader)[0] == 403
            replies = [server.call("DELETE", f"/v1/jobs/{job['id']}")[1] for job in (first, running, queued)]
        assert [each["status"] for each in replies] == ["done", "running", "failed"]
        assert finished(server, (202, running))["error"]["code"] == replies[2]["error"]["code"] == "cancelled"
        wait_for_queue(server, "index", 0)
    with textkin.Store(tmp_path) as store:
        assert 1 <= len(store["c"]) < 9000
        assert (store["c"].check(), store["c"].search("kept")[0].text) == ([], "kept")


def test_killed_workers_are_replaced_and_their_jobs_and_counts_go_on(tmp_path):
    path = "/v1/collections/c/files/a.txt?encoder=tfidf&sync=true"
    with serving("--store", tmp_path, workers=2) as server:
        finished(server, server.call("PUT", path, b"first", RAW))
        with FileLock(tmp_path / "write.lock"):
            jobs = [server.call("PUT", path, lines_of(range(count)), RAW) for count in range(9, 2, -1)]
            wait_until_running(server, jobs[0][1])
            for worker in (workers := psutil.Process(server.process.pid).children()):
                worker.kill()
            assert len(workers) == 2
            assert "being replaced" in next(line for line in server.process.stderr if "status" in line)
        while True:
            with suppress(OSError):
                server.call("GET", "/health")
                break
            time.sleep(0.05)
        assert [finished(server, job)["result"]["records"] for job in jobs] == [*range(9, 2, -1)]
        [counted] = uploads_answered(server)
        assert counted.endswith(" 8.0")


def unfinished(stack, server, line, framing, start):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 120))
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{framing}\r\n\r\n"
    connection.sendall(head.encode() + start)
    return connection


def uploads_answered(server):
    lines = server.raw("GET", "/metrics")[1].decode().splitlines()
    return [line for line in lines if line.startswith('textkin_requests_total{method="PUT"')]


@pytest.mark.parametrize("chunked", [True, False])
def test_an_upload_that_is_cut_changes_nothing(server, chunked):
    path = f"/v1/collections/cut{chunked}/files/a.csv?sync=true&encoder=tfidf"
    content = "".join(["id,text\n", *(f"{n},the whole text of row {n}\n" for n in range(1000))]).encode()
    finished(server, server.call("PUT", path, content, RAW))
    before = uploads_answered(server)
    with ExitStack() as stack:
        framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(content)}"
        start = b"bb8\r\n" + content[:3000] + b"\r\n" if chunked else content[:3000]
        unfinished(stack, server, f"PUT {path}", f"{framing}\r\nExpect: 100-continue", start).recv(100)
    deadline = time.monotonic() + 30
    while uploads_answered(server) == before:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert finished(server, server.call("PUT", path, content, RAW))["result"]["unchanged"] == 1000


def test_stalled_bodies_hold_up_no_one_and_time_out(tmp_path):
    with serving("--store", tmp_path, "--queue", 4, "--body-timeout", 3) as server, ExitStack() as stack:
        stalled = [
            unfinished(stack, server, *request)
            for request in [
                ("POST /v1/collections/a/search", "Content-Length: 20", b"{"),
                ("POST /v1/collections/a/search", "Content-Length: 2000000", b"{"),
                ("PUT /v1/compare/a.csv", "Transfer-Encoding: chunked", b"1\r\na\r\n"),
            ]
            * 50
        ]
        job = server.call("PUT", "/v1/collections/a/files/a.txt?encoder=tfidf", b"a cat", RAW)
        assert finished(server, job)["status"] == "done"
        assert server.call("POST", "/v1/collections/a/search", {"query": "cat"})[1]["hits"]
        assert {each.recv(12) for each in stalled} <= {b"HTTP/1.1 408", b"HTTP/1.1 429"}
        last = unfinished(stack, server, "POST /v1/similarity", "Content-Length: 20", b"{")
        assert last.recv(12) == b"HTTP/1.1 408"


def test_a_large_body_is_refused_before_it_is_sent(tmp_path):
    with (
        serving("--store", tmp_path, "--api-key", "key", "--max-upload-mb", 1) as server,
        ExitStack() as stack,
    ):
        for headers, status in (("", b"401"), ("\r\nAuthorization: Bearer key", b"413")):
            framing = f"Content-Length: 2000000\r\nExpect: 100-continue{headers}"
            assert unfinished(stack, server, "PUT /v1/compare/a.csv", framing, b"").recv(12)[-3:] == status


@pytest.mark.large_model
def test_an_upload_is_a_job_and_sending_it_again_changes_nothing(server):
    path, content = (
        "/v1/collections/faq/files/" + quote("常见问题.csv"),
        "问题;年\n如何重置密码;2020\n退款多久到账;2021\n",
    )
    first, again = (
        finished(server, server.call("PUT", path, content.encode("gb18030"), RAW)) for _ in range(2)
    )
    assert (first["done"], first["total"], first["result"]["added"], again["result"]["unchanged"]) == (
        2,
        2,
        2,
        2,
    )
    [hit] = server.call("POST", "/v1/collections/faq/search", {"query": "refund", "where": {"年": 2021}})[1][
        "hits"
    ]
    assert hit["text"] == "退款多久到账"


def test_a_bad_upload_fails_with_its_name_and_leaves_nothing(server):
    job = finished(server, server.call("PUT", "/v1/collections/bad/files/a.csv", b"id,text\n1,a\n1,b\n", RAW))
    assert job["error"]["message"].startswith("a.csv, line 3")
    assert server.call("PUT", "/v1/collections/bad/files/a.txt", iter([b"a\n" * 600_000]), RAW)[0] == 413
    assert (
        server.call("PUT", "/v1/collections/bad/files/a.txt", b"a", {"Content-Type": "multipart/form-data"})[
            0
        ]
        == 415
    )
    packed = gzip.compress(b"a\n" * 600_000)
    assert finished(server, server.call("PUT", "/v1/collections/bad/files/a.txt.gz", packed, RAW))["error"]
    assert server.call("GET", "/v1/collections/bad")[0] == server.call("GET", "/v1/jobs/..")[0] == 404


def test_an_error_spells_options_as_the_query_string_does_and_gives_its_facts(server):
    error = finished(server, server.call("PUT", "/v1/collections/bad/files/a.csv", b"--a,b\n1,2\n", RAW))[
        "error"
    ]
    assert "Name one of '--a', 'b' with text_field " in error["message"]
    assert error["details"]["columns"] == ["--a", "b"]
    assert {"name": "text_field", "value": None} in error["details"]["parts"]


def test_a_file_of_pairs_gives_the_report(server):
    content = b"a cat\ta cat sat\t1\na cat\tthe bank\t0\n"
    result = finished(server, server.call("PUT", "/v1/compare/pairs.tsv?encoder=tfidf", content, RAW))[
        "result"
    ]
    assert result["results"][0]["auc"] == 1
    assert "on pairs.tsv" in result["report"]


@pytest.mark.large_model
def test_sigterm_finishes_accepted_requests(tmp_path):
    with serving("--store", tmp_path) as server, ExitStack() as stack:
        finish = half_sent(stack, server, "/v1/embeddings", {"input": "still here"})
        server.process.terminate()
        time.sleep(0.5)
        assert finish() == 200
        assert server.process.wait(90) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="It finds the threads in /proc.")
def test_a_signal_that_another_thread_takes_still_stops_the_server(tmp_path):
    """As happens by chance on Ctrl+C. Linux offers a signal first to the thread whose id it was sent to."""
    with serving("--store", tmp_path, "--grace", 600) as server:
        threads = [int(each.name) for each in Path(f"/proc/{server.process.pid}/task").iterdir()]
        os.kill(min(set(threads) - {server.process.pid}), signal.SIGINT)
        assert server.process.wait(30) == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_again_and_again_still_finishes_a_request_and_stops(tmp_path, workers):
    options = {"start_new_session": True, "workers": workers}
    with serving("--store", tmp_path, "--grace", 600, **options) as server, ExitStack() as stack:
        finish = half_sent(stack, server, "/v1/similarity", {"text1": "a", "text2": "b", "encoder": "tfidf"})
        for _ in range(4):
            os.killpg(server.process.pid, signal.SIGINT)
            time.sleep(0.2)
        assert finish() == 200
        assert server.process.wait(30) == 0


def test_it_stops_when_the_grace_period_ends(tmp_path):
    with serving("--store", tmp_path, "--grace", 1, workers=2) as server, ExitStack() as stack:
        half_sent(stack, server, "/v1/embeddings", {"input": "never ends"})
        server.process.terminate()
        assert server.process.wait(30) == 1


@pytest.mark.large_model
def test_under_another_server_accepted_jobs_are_finished_on_exit(tmp_path):
    program = """
import sys, textkin
content = "\\n".join(f"text number {n}" for n in range(500))
textkin.create_app(sys.argv[1]).test_client().put("/v1/collections/late/files/a.txt", data=content)
"""
    run("-c", program, tmp_path, command=[sys.executable])
    with textkin.Store(tmp_path) as store:
        assert len(store["late"]) == 500


@pytest.mark.large_model
def test_sigterm_finishes_accepted_jobs_in_the_order_they_came(tmp_path):
    with serving("--store", tmp_path, workers=2) as server:
        for lines in (range(1000), range(9000, 9200)):
            content = "\n".join(map(str, lines)).encode()
            assert server.call("PUT", "/v1/collections/late/files/a.txt?sync=true", content, RAW)[0] == 202
        server.process.terminate()
        assert server.process.wait(90) == 0
    with textkin.Store(tmp_path) as store:
        assert sorted(int(record.text) for record in store["late"]) == list(lines)


@pytest.mark.large_model
def test_a_job_cut_short_says_so_after_a_restart(tmp_path, sentences):
    content = "\n".join(f"{number} {text}" for number in range(200) for text in sentences).encode()
    with serving("--store", tmp_path, start_new_session=True, workers=2) as server:
        job = server.call("PUT", "/v1/collections/cut/files/a.txt", content, RAW)[1]
        os.killpg(server.process.pid, signal.SIGKILL)
    with serving("--store", tmp_path) as server:
        assert server.call("GET", f"/v1/jobs/{job['id']}")[1]["error"]["code"] == "interrupted"


def test_it_is_live_before_it_is_ready(store):
    app = textkin.create_app(store)
    warm, client = app.extensions["textkin"].warm, app.test_client()
    warm.wait()
    assert client.get("/health/ready").status_code == 200
    warm.clear()
    assert [client.get(path).status_code for path in ("/health", "/health/ready")] == [200, 503]


@pytest.mark.large_model
def test_once_ready_it_has_no_vocabulary_left_to_load(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path))  # So that no earlier test has loaded it.
    service = textkin.create_app(store, encoders="sbert").extensions["textkin"]
    service.warm.wait()
    assert service.encoder(None).tokenizer._whole
