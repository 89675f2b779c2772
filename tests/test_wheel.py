import json
import os
import sys
from functools import partial
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support import run, serving

pytestmark = pytest.mark.large_model

ROOT = Path(__file__).parents[1]


def test_the_wheel_works_outside_the_checkout_without_torch(tmp_path):
    uv = partial(run, command=[find_uv_bin()], cwd=tmp_path)
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
    uv("venv", "--python", sys.executable, "venv")
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    uv("pip", "install", "--python", scripts / "python", *tmp_path.glob("*.whl"))
    assert "No module named torch" in run("-m", "torch", command=[scripts / "python"], ok=False).stderr

    # A cache of its own, so that compiling is shown to need no torch either.
    installed = {
        "command": [scripts / "textkin"],
        "cwd": tmp_path,
        "env": {**os.environ, "TEXTKIN_CACHE": str(tmp_path / "cache")},
    }
    run("index", "faq", ROOT / "data" / "faq.jsonl", **installed)
    assert (
        json.loads(run("search", "faq", "I forgot my password", "--json", **installed).stdout)[0]["id"]
        == "en-account-01"
    )
    assert ".[torch]" in run("embed", "hi", "--encoder", "sbert,runtime=torch", ok=False, **installed).stderr
    with serving(**installed) as server:
        assert (
            server.call("POST", "/v1/collections/faq/search", {"query": "重置密码"})[1]["hits"][0]["id"]
            == "zh-account-01"
        )
