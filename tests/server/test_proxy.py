"""A real nginx in front of a server on the same machine."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support import Server, serving

pytestmark = pytest.mark.nginx

SETTINGS = {
    "bare": "",
    "usual": "proxy_http_version 1.1; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
    "hidden": 'proxy_http_version 1.1; proxy_set_header Connection "";',
}


@contextmanager
def nginx(folder, upstream, settings):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "This test needs nginx. Install it."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    places = " ".join(
        f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"""daemon off; pid nginx.pid; events {{}}
        http {{ access_log off; {places} server {{ listen 127.0.0.1:{port};
            location / {{ proxy_pass http://127.0.0.1:{upstream.port}; {settings} }} }} }}"""
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield Server(process, port)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    with serving("--store", tmp_path_factory.mktemp("store")) as server:
        assert server.call("POST", "/v1/collections", {"name": "kept", "encoder": None, "dim": 2})[0] == 201
        yield server


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_server_without_a_key_refuses_what_a_proxy_forwards(keyless, tmp_path, kind):
    if kind == "hidden" and os.geteuid():
        pytest.skip("Only when root starts nginx do its workers run as another user.")
    with nginx(tmp_path, keyless, SETTINGS[kind]) as proxy:
        for method in ("GET", "DELETE"):
            status, reply = proxy.call(method, "/v1/collections/kept")
            assert status == 403
            assert "TEXTKIN_API_KEY" in reply["error"]["message"]
        assert proxy.call("GET", "/health")[0] == 200
    assert keyless.call("GET", "/v1/collections/kept")[0] == 200


@pytest.mark.parametrize("remedy", [["--api-key", "key"], ["--no-auth"]])
def test_either_remedy_lets_the_proxy_through(tmp_path, remedy):
    with serving("--store", tmp_path / "store", *remedy) as server, nginx(tmp_path, server, "") as proxy:
        assert proxy.call("GET", "/v1/collections", headers={"Authorization": "Bearer key"})[0] == 200
