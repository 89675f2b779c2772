"""Who may ask what: keys, and the checks that keep other sites' pages away from a server that has none."""

import hashlib
import hmac
import ipaddress
from functools import lru_cache
from typing import Literal

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from textkin.messages import Text
from textkin.server.peers import is_another_user
from textkin.server.settings import Settings

Access = Literal["public", "read", "write"]

_FORWARDING = [
    f"HTTP_{name}"
    for name in (
        *("FORWARDED", "VIA", "X_REAL_IP", "X_CLIENT_IP", "TRUE_CLIENT_IP", "CF_CONNECTING_IP"),
        *(f"X_FORWARDED_{part}" for part in ("FOR", "HOST", "PROTO", "PORT", "SERVER", "PREFIX")),
    )
]


def check_request(settings: Settings, access: Access) -> None:
    if settings.has_keys:
        # A browser asks leave to send the key, so it has not sent it yet.
        if access != "public" and request.method != "OPTIONS":
            needs_write = access == "write"
            if not _key_writes(settings) and needs_write:
                raise Forbidden("This key may only read. Use a read-write key.")
    else:
        _check_origin(settings)
    if settings.allow_host or not (settings.has_keys or settings.no_auth):
        # A web page can point its own domain at 127.0.0.1, but it cannot forge this header.
        host = request.host.lower()
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
        if not (_is_loopback(name) or {name, host} & set(map(str.lower, settings.allow_host))):
            raise Forbidden(
                "This server does not answer to that host name. Use 127.0.0.1, or add it with --allow-host."
            )
    # Another WSGI server may listen anywhere. A Unix socket has no peer address.
    if not (settings.has_keys or settings.no_auth or _is_loopback(request.remote_addr or "localhost")):
        raise Forbidden("This server has no API key, so it serves only its own machine. Set TEXTKIN_API_KEY.")
    if not (settings.has_keys or settings.no_auth or access == "public") and (sign := _sign_of_proxy()):
        raise Forbidden(
            Text(
                t"This server has no API key, and the request may come through a proxy: {sign}. "
                t"Set TEXTKIN_API_KEY or, if everyone who can reach it is trusted, add --no-auth."
            )
        )


def granted(settings: Settings) -> Access:
    """What a request that has passed `check_request` for reading may do."""
    return "write" if not settings.has_keys or _key_writes(settings) else "read"


def client(settings: Settings) -> str:
    """Whose share of a queue a checked request takes: its key's or, if there are none, its address's."""
    return _offered_key() if settings.has_keys else request.environ.get("REMOTE_ADDR", "")


def add_browser_headers(settings: Settings, response: Response) -> None:
    headers = response.headers
    headers.add("X-Content-Type-Options", "nosniff")
    headers.add("Cross-Origin-Resource-Policy", "same-origin")
    headers.add("Vary", "Accept-Language, Origin" if settings.cors else "Accept-Language")
    if settings.cors and request.origin and _is_invited(settings, request.origin):
        headers["Access-Control-Allow-Origin"] = request.origin
        headers["Access-Control-Expose-Headers"] = "Retry-After, X-Request-ID"
        if request.method == "OPTIONS":
            headers["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE"
            headers["Access-Control-Allow-Headers"] = request.headers.get(
                "Access-Control-Request-Headers", ""
            )
            headers["Access-Control-Max-Age"] = "600"


def _offered_key() -> str:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _key_writes(settings: Settings) -> bool:
    # Digests have one length, and every key is tried, so the time taken tells nothing.
    offered = _digest(_offered_key())
    writes, reads = (
        sum(hmac.compare_digest(offered, _digest(known)) for known in keys)
        for keys in (settings.api_key, settings.read_key)
    )
    if not (writes or reads):
        raise Unauthorized(
            "The API key is missing or wrong. Send the header Authorization: Bearer KEY.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
    return bool(writes)


def _check_origin(settings: Settings) -> None:
    origin = request.origin
    if origin and not _is_invited(settings, origin):
        # The browser's own word holds behind a proxy too, which may have changed the host.
        same = request.headers.get("Sec-Fetch-Site") == "same-origin"
        if not same and origin.lower().partition("://")[2] != request.host.lower():
            raise Forbidden("Pages on other sites may not use this server. Allow that site with --cors.")


def _sign_of_proxy() -> str | None:
    environ = request.environ
    if name := next(filter(environ.__contains__, _FORWARDING), None):
        return Text(t"it has the header {name.removeprefix('HTTP_').replace('_', '-').title()}")
    # A proxy need add no header. But nginx speaks HTTP/1.0 unless told otherwise, and runs as its own user.
    if environ.get("SERVER_PROTOCOL") == "HTTP/1.0":
        return Text("it uses HTTP/1.0")
    client = environ.get("REMOTE_ADDR", ""), int(environ.get("REMOTE_PORT") or 0)
    if client[1] and is_another_user(client, (environ["SERVER_NAME"], int(environ["SERVER_PORT"]))):
        return Text("another user of this machine sent it")
    return None


def _is_invited(settings: Settings, origin: str) -> bool:
    return "*" in settings.cors or origin.lower() in settings.cors


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
