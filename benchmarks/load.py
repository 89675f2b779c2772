"""Starting servers on loopback, and loading them with wrk."""

import http.client
import json
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

_SCRIPT = """
local bodies, place = {}, 0
wrk.headers["Content-Type"] = "application/json"
init = function()
  for line in io.lines(%s) do bodies[#bodies + 1] = wrk.format("POST", nil, nil, line) end
end
request = function() place = place %% #bodies + 1; return bodies[place] end
done = function(summary, latency)
  local e = summary.errors
  local failed = e.status + e.read + e.write + e.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


def call(port, method, path, body=None, kind="application/json"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        payload = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, payload, {"Content-Type": kind})
        response = connection.getresponse()
        return response.status, response.read()


@contextmanager
def served(command, ready="/health/ready", **options):
    """`command` takes the port as its last argument. Gives the process and the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command), str(port)], **quiet, **options) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} did not start"
                with suppress(OSError):
                    if call(port, "GET", ready)[0] == 200:
                        break
                time.sleep(0.2)
            yield process, port
        finally:
            process.send_signal(signal.SIGTERM)


def family(process):
    return [parent := psutil.Process(process.pid), *parent.children()]


def memory(process):
    """Bytes, of a server and its workers. A page that they share counts once."""
    return sum(each.memory_full_info().pss for each in family(process))


def wrk(port, path, bodies, clients, seconds):
    """Requests a second, and the 99th percentile in ms. Each body is sent once, and none may fail."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bodies").write_text("".join(json.dumps(body) + "\n" for body in bodies))
        Path(folder, "script.lua").write_text(_SCRIPT % json.dumps(f"{folder}/bodies"))
        options = f"-t1 -c{clients} -d{seconds}s --timeout 60s -s {folder}/script.lua".split()
        output = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}{path}"], text=True)
    rate, p99, failed = map(float, output.splitlines()[-1].split())
    assert not failed, output
    assert rate * seconds <= len(bodies), "Some bodies were sent twice."
    time.sleep(1 + clients / rate)  # The requests that wrk abandoned are still being answered.
    return rate, p99
