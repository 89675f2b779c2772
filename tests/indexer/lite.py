"""The makers' single-machine Milvus, as a server on loopback."""

import os
import signal
import socket
import subprocess
import sys

import pytest

folder_only = pytest.mark.parametrize("backend", ["folder"], scope="module")
milvus_only = pytest.mark.parametrize("backend", ["milvus"], scope="module")


class MilvusLite:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder, self.location = folder, f"milvus://127.0.0.1:{self.port}"

    def start(self):
        # By default it listens on every interface, and it is not safe under concurrent writes.
        options = [
            "--data-dir",
            str(self.folder),
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--max-workers",
            "1",
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-m", "milvus_lite", "server", *options], stdout=subprocess.PIPE, text=True
        )
        assert f"listening on 127.0.0.1:{self.port} " in self.process.stdout.readline()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def pause(self):
        """A signal is only sent: until every thread has stopped, one of them may still answer."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
