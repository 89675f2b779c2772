"""Whose process is at the other end of a loopback connection. Only Linux can say."""

import ipaddress
import os
import socket
import struct
import sys
import time
from functools import lru_cache

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16s4x8s")
"""An nlmsghdr and an inet_diag_req_v2, as in sock_diag(7)."""
_REPLY = struct.Struct("=4xH11xB62xII")
"""The message's type, and an inet_diag_msg's state, uid and inode."""
_ESTABLISHED = 1


def is_another_user(client: tuple[str, int], server: tuple[str, int]) -> bool:
    """Root does not count as another user, since it could read the store anyway."""
    return _is_another_user(client, server, int(time.monotonic()))


@lru_cache(maxsize=1024)
def _is_another_user(client: tuple[str, int], server: tuple[str, int], _second: int) -> bool:
    if theirs := _find_socket(client, server):
        _, uid, inode = theirs
        return uid not in (0, os.geteuid()) or not inode  # A closed socket has no inode, and no owner.
    # Either the client is outside this kernel, as under WSL, or it reset the connection to leave no trace.
    ours = _find_socket(server, client)
    return ours is not None and ours[0] != _ESTABLISHED


def _find_socket(local: tuple[str, int], remote: tuple[str, int]) -> tuple[int, int, int] | None:
    """Its state, owner and inode. Failing a connection, Linux gives a socket that listens there."""
    if sys.platform != "linux":
        return None
    try:
        source, target = (ipaddress.ip_address(host).packed for host, _ in (local, remote))
        family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
        header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, 1
        wanted = struct.pack("!HH", local[1], remote[1]), source, target, b"\xff" * 8
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, 0xFFFFFFFF, *wanted))
            kind, state, uid, inode = _REPLY.unpack_from(kernel.recv(4096))
    except OSError, ValueError, struct.error:
        return None
    return (state, uid, inode) if kind == _SOCK_DIAG_BY_FAMILY else None
