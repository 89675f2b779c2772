"""Real parts for tests: small models of real architectures, the command, and a running server."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from textkin.runtime.hub import locate

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ROBERTA = "FacebookAI/roberta-base"
CHAT_TEMPLATE = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
COMMAND = [sys.executable, "-m", "textkin"]


def small_model(folder, kind="bert", tokenizer=MINILM, seed=0, task="", **config):
    """Random weights in a real architecture, with a real tokenizer. `task` ends an AutoModel class's name."""
    import torch
    import transformers

    words = transformers.AutoTokenizer.from_pretrained(
        tokenizer if "roberta" in tokenizer else locate(tokenizer).folder
    )
    shape = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 64}
    settings = {
        **shape,
        "vocab_size": len(words),
        "pad_token_id": words.pad_token_id,
        "initializer_range": 0.2,
        **dict.fromkeys(
            ["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"] * (kind == "modernbert")
        ),
        **config,
    }
    torch.manual_seed(seed)
    model = getattr(transformers, f"AutoModel{task}").from_config(
        transformers.AutoConfig.for_model(kind, **settings)
    )
    with torch.no_grad():  # Fresh biases are all zero, which would hide a misplaced one.
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def cosines(left, right):
    left, right = np.asarray(left, float), np.asarray(right, float)
    return (left * right).sum(-1) / np.linalg.norm(left, axis=-1) / np.linalg.norm(right, axis=-1)


def unrated(hits):
    """A hit's confidence depends on which others it is ranked among."""
    return [replace(hit, confidence=None) for hit in hits]


def run(*arguments, ok=True, command=COMMAND, **options):
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=600, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr or done.stdout
    return done


class Server:
    def __init__(self, process, port):
        self.process, self.port, self.headers = process, port, {}

    def raw(self, method, path, body=None, headers=None):
        """Any body but a dictionary is sent as it is."""
        payload = json.dumps(body) if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            sent = {"Content-Type": "application/json", **self.headers, **(headers or {})}
            connection.request(method, path, payload, sent)
            response = connection.getresponse()
            return response, response.read()

    def call(self, *request, **options):
        response, body = self.raw(*request, **options)
        return response.status, json.loads(body, parse_constant=_not_json)


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


@contextmanager
def serving(*arguments, command=COMMAND, workers=1, **options):
    line = [*command, "serve", "--port", "0", "--workers", str(workers), *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8", **options) as process:
        try:
            said = ""
            while not (address := re.search(r"curl http://127\.0\.0\.1:(\d+)", said)):
                said += (more := process.stderr.readline())
                assert more, said
            yield Server(process, int(address[1]))
        finally:
            process.terminate()
            try:
                assert "Traceback" not in process.communicate(timeout=90)[1]
            finally:
                process.kill()  # Or one that hangs would hold up the whole run.
