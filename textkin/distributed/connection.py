"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from textkin.errors import InputError, Option, require
from textkin.runtime.devices import cores

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_TOKEN = secrets.token_hex(32)
"""For every cluster that this process starts, since Ray reads its token only once."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A program that has connected by itself keeps its connection."""
    with ExitStack() as stack:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            yield sys.modules["ray"]
            return
        # Its core would print a warning about Ray Data's own way of starting workers.
        stack.enter_context(
            _environment({"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")})
        )
        ray = _start(stack) if address == "local" else _join(address)
        stack.callback(ray.shutdown)
        yield ray


def private_environment(home: Path) -> dict[str, str]:
    """Under these, a new cluster listens on loopback, wants a token, and contacts nothing else."""
    # Without this file Ray's head asks the cloud metadata addresses where it runs, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
    }


def _start(stack: ExitStack) -> Any:
    private = private_environment(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    homes = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
    stack.enter_context(_environment(private))
    ray = _imported_privately()
    ray.init("local", num_cpus=cores(), include_dashboard=False, runtime_env={"env_vars": homes}, **_QUIET)
    stack.enter_context(_environment(homes))  # The models are cached under the real home.
    return ray


def _join(address: str) -> Any:
    ray, (host, _, port) = _imported(), address.rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and "://" not in host):
        raise InputError(
            "Give Ray's address as HOST:PORT, auto or local, on a machine of the cluster: "
            "Ray Data does not work through ray://.",
            param="ray",
        )
    try:
        if address != "auto":  # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **_QUIET)
    except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            t"Cannot join Ray at {address} ({error}). "
            t"Check `ray status` on this machine, or use {Option('ray', 'local')}.",
            param="ray",
        ) from error
    return ray


@cache
def _imported_privately() -> Any:
    """Whether Ray keeps to loopback is settled when it is first imported."""
    if "ray" in sys.modules:
        raise InputError(
            "Ray was imported already, so a local cluster could not be held to loopback. "
            "Call ray.init() yourself first.",
            param="ray",
        )
    return _imported()


def _imported() -> Any:
    require("ray.data", extra="cluster", purpose="Encoding on Ray")
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return sys.modules["ray"]


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
