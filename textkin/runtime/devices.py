"""Which device runs a network, and on how many cores."""

import ctypes
import logging
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from textkin.errors import InputError, install_command, require
from textkin.messages import Text

log = logging.getLogger(__name__)


@dataclass
class Neighbours:
    """The processes of one service, this among them, which share the cores."""

    count: int = 1
    are_idle: Callable[[], bool] = lambda: True

    def share(self) -> int:
        return math.ceil(cores() / self.count)


neighbours = Neighbours()


def cores() -> int:
    """The cores that this process may use; TEXTKIN_THREADS overrides the count."""
    if setting := os.environ.get("TEXTKIN_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(t"TEXTKIN_THREADS is {setting!r}. Set it to a whole number from 1 up.")
        return int(setting)
    return min(os.process_cpu_count() or 1, cpu_quota())


def memory(root: Path = Path("/")) -> int:
    """The bytes that this process may use, on Linux."""
    limits = _cgroup_limits(root, "memory.max", "memory/memory.limit_in_bytes")
    return min(
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), sys.maxsize, *(each for [each] in limits)
    )


@cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The cores' worth of time that a container or service manager allows."""
    limits = _cgroup_limits(root, "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min((math.ceil(quota / period) for quota, period in limits), default=sys.maxsize)


def _cgroup_limits(root: Path, file: str, *older: str) -> list[list[int]]:
    """The numbers in `file`, in each cgroup above this process that sets them, and in v1's `older` files."""
    mount, found = root / "sys/fs/cgroup", []
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().partition("0::/")[2].strip())
        for names in (*([str(group / file)] for group in (own, *own.parents)), [*older]):
            with suppress(OSError, ValueError):  # No limit is written as "max" or -1.
                found.append([*map(int, " ".join((mount / name).read_text() for name in names).split())])
    return [numbers for numbers in found if numbers and numbers[0] > 0]


@cache
def nvidia_gpus() -> int:
    """Asks the driver itself, because importing torch takes seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


@cache
def _automatic() -> str:
    if not nvidia_gpus():
        return "cpu"
    if not find_spec("sentence_transformers"):
        log.warning(Text(t"An NVIDIA GPU is idle. To use it, run {install_command('torch')}."))
        return "cpu"
    if not require("torch", extra="torch", purpose="A GPU").cuda.is_available():
        log.warning(Text("An NVIDIA GPU is idle: this build of torch cannot use it. Install a CUDA build."))
        return "cpu"
    return "cuda"


def choose_device(device: str) -> str:
    """`auto` becomes `cuda` or `cpu`; any other device must really be there."""
    if device == "auto":
        return _automatic()
    if device == "cpu":
        return device
    kind, _, number = device.partition(":")
    if device != "mps" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise InputError(t"Unknown device {device!r}. Use auto, cpu, cuda, cuda:N or mps.", param="device")
    torch = require("torch", extra="torch", purpose=t"device={device}")
    present = (
        torch.backends.mps.is_available() if kind == "mps" else int(number or 0) < torch.cuda.device_count()
    )
    if not present:
        raise InputError(
            t"torch finds no device {device} on this machine. Use device=auto or device=cpu; "
            t"`textkin doctor` shows what is here.",
            param="device",
        )
    return device
