"""What this machine offers a network, and what has been cached on it."""

import json
import platform
import sqlite3
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from textkin.errors import install_command
from textkin.messages import Text
from textkin.runtime.cache import cache_folder
from textkin.runtime.devices import choose_device, cores, nvidia_gpus
from textkin.runtime.onnx.compile import weight_limit

_LIBRARIES = ("textkin", "onnxruntime", "faiss-cpu", "torch", "sentence-transformers")


@dataclass(frozen=True)
class Diagnosis:
    device: str
    runtime: str
    precision: str
    versions: dict[str, str | None]
    cache: str
    cache_bytes: int
    models: list[dict[str, Any]]
    advice: list[str]


def diagnose() -> Diagnosis:
    device, versions = choose_device("auto"), {name: _version(name) for name in _LIBRARIES}
    advice: list[str] = []
    if not versions["sentence-transformers"]:
        use = (
            t"the NVIDIA GPU here"
            if nvidia_gpus()
            else t"GPUs and for models outside the BERT and ModernBERT families"
        )
        advice.append(Text(t"For {use}, run {install_command('torch')}."))
    elif nvidia_gpus() and device == "cpu":
        advice.append(Text("This build of torch cannot use the NVIDIA GPU here. Install a CUDA build."))
    on_cpu, folder = device == "cpu", cache_folder()
    reports = [json.loads(path.read_bytes()) for path in sorted(folder.glob("graphs/*/report.json"))]
    return Diagnosis(
        device=Text(t"cpu, {cores()} cores, {platform.machine()}") if on_cpu else device,
        runtime="onnx" if on_cpu else "torch",
        precision=Text(t"int8 (weights within ±{weight_limit()}) where faithful, else fp32")
        if on_cpu
        else "fp16",
        versions={"python": platform.python_version(), "sqlite": sqlite3.sqlite_version, **versions},
        cache=str(folder),
        cache_bytes=sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()),
        models=[
            {"model": r["model"], "precision": "int8" if r["passed"] else "fp32", "int8_fidelity": r["mean"]}
            for r in reports
        ],
        advice=advice,
    )


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
