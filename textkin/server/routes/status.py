"""Whether the service is up, and what it offers."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

from werkzeug.exceptions import ServiceUnavailable

from textkin.errors import StorageError
from textkin.server import guards
from textkin.server.api import Routes
from textkin.server.service import service
from textkin.text.segmenters import available_methods

route = Routes("service", "")


@dataclass(frozen=True)
class Health:
    status: Literal["ok"] = "ok"


@dataclass(frozen=True)
class Offer:
    version: str
    access: guards.Access
    """What the caller may do."""
    encoders: list[str]
    """The first is the default."""
    segmenters: list[str]
    reranker: str | None
    max_upload_mb: int


@route("GET", "/health", access="public")
def live() -> Health:
    """Whether the process is alive. It answers however busy the service is."""
    return Health()


@route("GET", "/health/ready", access="public")
def ready() -> Health:
    """Whether the models are loaded and the store answers; 503 if not."""
    board = service().board
    if not service().warm.is_set() or (board.workers > 1 and not board.total("ready")):
        raise ServiceUnavailable(
            "The models and indexes are still loading. Try again shortly.", retry_after=1
        )
    try:
        service().store.collections()
    except StorageError:
        # Anyone may ask this, so the cause is left to the routes that need a key.
        raise ServiceUnavailable(
            "The store does not answer. GET /v1/collections says why.", retry_after=1
        ) from None
    return Health()


@route("GET", "/v1/service")
def describe_service() -> Offer:
    """What this server offers, and what the caller may do."""
    here = service()
    segmenters = list(available_methods(here.segmenter))
    access = guards.granted(here.settings)
    return Offer(
        version("textkin"), access, here.enabled, segmenters, here.reranker, here.settings.max_upload_mb
    )
