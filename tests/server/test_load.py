"""Overload, uploads and shutdown, on a real server."""

import gzip
import http.client
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import pytest

import textkin
from tests.support import serving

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
    """A request that holds its place until the function returned sends its last byte."""
    data = json.dumps(body).encode()
    connection = stack.enter_context(
        closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120))
    )
    connection.request(
        "POST", path, data[:-1], {"Content-Type": "application/json", "Content-Length": len(data)}
    )

    def finish():
        connection.send(data[-1:])
        return connection.getresponse().status

    return finish


def wait_for_queue(server, name, count):
    while f'textkin_queued{{queue="{name}"}} {count}.0' not in server.raw("GET", "/metrics")[1].decode():
        time.sleep(0.02)


def test_a_full_queue_answers_429_while_searches_and_health_go_on(server):
    with ExitStack() as stack, ThreadPoolExecutor(5) as pool:
        held = [half_sent(stack, server, "/v1/new-words", {"texts": ["你好"]}) for _ in range(5)]
        wait_for_queue(server, "heavy", 5)
        response, _ = server.raw("POST", "/v1/new-words", {"texts": ["你好"]})
        assert (response.status, response.headers["Retry-After"]) == (429, "1")
        assert [server.call("GET", path)[0] for path in ("/v1/collections", "/health", "/health/ready")] == [
            200
        ] * 3
        assert list(pool.map(lambda finish: finish(), held)) == [200] * 5
    wait_for_queue(server, "heavy", 0)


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


def test_a_file_of_pairs_gives_the_report(server):
    content = b"a cat\ta cat sat\t1\na cat\tthe bank\t0\n"
    result = finished(server, server.call("PUT", "/v1/compare/pairs.tsv?encoder=tfidf", content, RAW))[
        "result"
    ]
    assert result["results"][0]["auc"] == 1
    assert "on pairs.tsv" in result["report"]


def test_sigterm_finishes_accepted_requests(tmp_path):
    with serving("--store", tmp_path) as server, ExitStack() as stack:
        finish = half_sent(stack, server, "/v1/embeddings", {"input": "still here"})
        wait_for_queue(server, "light", 1)
        server.process.terminate()
        time.sleep(0.5)
        assert finish() == 200
        assert server.process.wait(90) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="It finds the threads in /proc.")
def test_a_signal_that_another_thread_takes_still_stops_the_worker(tmp_path):
    """As happens by chance on Ctrl+C. Linux offers a signal first to the thread whose id it was sent to."""
    with serving("--store", tmp_path, "--grace", 600) as server:
        parent = server.process.pid
        children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        [worker] = [pid for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        threads = Path(f"/proc/{worker}/task").iterdir()
        os.kill(min(int(each.name) for each in threads if each.name != worker), signal.SIGINT)
        server.process.wait(30)


def test_ctrl_c_again_and_again_still_finishes_a_request_and_stops(tmp_path):
    with serving("--store", tmp_path, "--grace", 600, start_new_session=True) as server, ExitStack() as stack:
        finish = half_sent(stack, server, "/v1/similarity", {"text1": "a", "text2": "b", "encoder": "tfidf"})
        wait_for_queue(server, "light", 1)
        for _ in range(4):
            os.killpg(server.process.pid, signal.SIGINT)
            time.sleep(0.2)
        assert finish() == 200
        assert server.process.wait(30) == 0


def test_sigterm_finishes_accepted_jobs_in_the_order_they_came(tmp_path):
    with serving("--store", tmp_path) as server:
        for lines in (range(5000), range(9000, 9200)):
            content = "\n".join(map(str, lines)).encode()
            assert server.call("PUT", "/v1/collections/late/files/a.txt?sync=true", content, RAW)[0] == 202
        server.process.terminate()
        assert server.process.wait(90) == 0
    with textkin.Store(tmp_path) as store:
        assert sorted(int(record.text) for record in store["late"]) == list(lines)


def test_a_job_cut_short_says_so_after_a_restart(tmp_path, sentences):
    content = "\n".join(f"{number} {text}" for number in range(200) for text in sentences).encode()
    with serving("--store", tmp_path, start_new_session=True) as server:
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


def test_once_ready_it_has_no_vocabulary_left_to_load(store, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path))  # So that no earlier test has loaded it.
    service = textkin.create_app(store, encoders="sbert").extensions["textkin"]
    service.warm.wait()
    assert service.encoder(None).tokenizer._whole
