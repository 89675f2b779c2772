"""The web page's files, and the map that only it draws."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from flask import Blueprint, Response, send_from_directory
from pydantic import Field

from textkin.lists.tsne import MAX_POINTS
from textkin.server.api import Routes
from textkin.server.map import Point, map_points
from textkin.server.schemas import QueryString
from textkin.server.service import service

route = Routes("collections", "/v1/collections")
files = Blueprint("page", __name__)

_FOLDER = Path(__file__).parents[1] / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
"""Stated here because Windows' registry may call a script plain text, which browsers will not run."""
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; style-src 'self' 'unsafe-inline'"
)
"""The comparison report has inline styles, and its sandboxed frame inherits this policy."""


class Sampling(QueryString):
    limit: Annotated[int, Field(ge=1, le=MAX_POINTS)] = 1000


@dataclass(frozen=True)
class Map:
    points: list[Point]


@route("GET", "/<name>/map", heavy=True)
def map_collection(name: str, query: Sampling) -> Map:
    """Place a sample of the records on a plane, with alike records near one another."""
    return Map(map_points(service().store[name], query.limit))


@files.get("/")
@files.get("/page/<path:name>")
def send(name: str | None = None) -> Response:
    path = name or "index.html"
    response = send_from_directory(_FOLDER, path, mimetype=_TYPES.get(Path(path).suffix))
    response.headers.extend({"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"})
    return response
