"""The Flask app factory."""

import os
from collections.abc import Sequence

from flask import Flask, Response, request
from werkzeug.exceptions import Forbidden

from textkin.embeddings.registry import BUILT_IN
from textkin.indexer.store import Store
from textkin.server import collection_routes, text_routes
from textkin.server.protocol import error_reply, reply
from textkin.server.service import Service, service

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def create_app(
    store: Store | str | os.PathLike[str] | None = None,
    encoders: Sequence[str] | None = None,
    hosts: Sequence[str] | None = LOOPBACK_NAMES,
    reranker: str | None = None,
) -> Flask:
    """The service as a WSGI app.

    Clients may choose among `encoders`, of which the first is the default. A request must be
    addressed to one of `hosts`; None accepts any. `reranker` names the cross-encoder behind `rerank`.
    """
    app = Flask("textkin", static_folder=None)
    app.extensions["textkin"] = Service(
        store if isinstance(store, Store) else Store(store), encoders or list(BUILT_IN), reranker
    )
    app.register_error_handler(Exception, error_reply)
    app.register_blueprint(collection_routes.routes)
    app.register_blueprint(text_routes.routes)

    @app.before_request
    def refuse_other_hosts() -> None:
        # A web page can point its own domain at 127.0.0.1, but it cannot forge this header.
        host = request.host.lower()
        if hosts is not None and host not in hosts and host.rpartition(":")[0] not in hosts:
            raise Forbidden(f"This server answers only as {', '.join(hosts)}. Use one of those addresses.")

    @app.get("/health")
    def health() -> Response:
        collections = len(service().store.collections())
        return reply({"status": "ok", "collections": collections, "encoders": service().enabled})

    @app.get("/")
    def index() -> Response:
        rules = [rule for rule in app.url_map.iter_rules() if rule.rule != "/"]
        return reply(
            {
                "routes": [
                    f"{method} {rule}"
                    for rule in rules
                    for method in (rule.methods or set()) - {"HEAD", "OPTIONS"}
                ]
            }
        )

    return app
