"""The Flask app factory."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, request
from flask_swagger_ui import get_swaggerui_blueprint
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from textkin.indexer.store import Store
from textkin.messages import LANGUAGE, Text
from textkin.server import guards, openapi
from textkin.server.board import Board
from textkin.server.monitoring import Monitor, request_id
from textkin.server.protocol import Error, accepted_language, fault_of, reply
from textkin.server.routes import (
    answers,
    browsing,
    collections,
    entries,
    keywords,
    lists,
    models,
    page,
    segments,
    status,
    texts,
    uploads,
)
from textkin.server.schemas import MAX_BODY_BYTES
from textkin.server.service import Service
from textkin.server.settings import Settings

OPERATIONS = [
    operation
    for module in (
        collections,
        browsing,
        entries,
        answers,
        page,
        uploads,
        lists,
        texts,
        segments,
        keywords,
        models,
        status,
    )
    for operation in module.route.operations
]
_BY_ENDPOINT = {f"{each.method} {each.rule}": each for each in OPERATIONS}


class _App(Flask):
    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """No view is a coroutine, and asking three times a request takes a twentieth of Flask's time."""
        return func

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with LANGUAGE.set(accepted_language(environ.get("HTTP_ACCEPT_LANGUAGE", ""))):
            return super().wsgi_app(environ, start_response)


def create_app(store: Store | str | os.PathLike[str] | None = None, **settings: Any) -> Flask:
    """The service as a WSGI app. Create it after any fork.

    The settings are named as the service's variables are, in lower case and without `TEXTKIN_`, and default
    to them.
    """
    chosen = Settings.of(**settings)
    return worker_app(store if isinstance(store, Store) else Store(store), chosen, Board())


def worker_app(store: Store, chosen: Settings, board: Board) -> Flask:
    service = Service(store, chosen, board, {**uploads.WORK, "lists": lists.work})
    monitor, app = Monitor(service), _App("textkin", static_folder=None)
    app.extensions["textkin"] = service
    app.url_map.merge_slashes = False

    for name, each in _BY_ENDPOINT.items():
        app.add_url_rule(each.rule, name, each.answer, methods=[each.method])
    describe = cache(lambda: openapi.document(OPERATIONS))
    app.add_url_rule("/openapi.json", "openapi", lambda: reply(describe()))
    app.add_url_rule("/metrics", "metrics", monitor.metrics)
    # Swagger UI would otherwise send this server's address to an outside validator.
    docs = get_swaggerui_blueprint("/docs", "../openapi.json", {"app_name": "textkin", "validatorUrl": None})
    app.register_blueprint(docs)
    app.register_blueprint(page.files)

    @app.before_request
    def admit() -> None:
        monitor.start()
        guards.check_request(chosen, _access())

    @app.after_request
    def finish(response: Response) -> Response:
        guards.add_browser_headers(chosen, response)
        monitor.finish(response)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        if isinstance(error, NotFound):
            error = NotFound(
                "There is nothing at this path. The API's routes start with /v1; /docs lists them."
            )
        elif isinstance(error, MethodNotAllowed):
            error.description = Text("The method is not allowed for the requested URL.")
        code, fault = fault_of(error, f"request {request_id()}")
        response = reply(Error(fault), code)
        if isinstance(error, HTTPException):
            response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response

    threading.Thread(target=service.warm_up, name="textkin-warm-up").start()
    for jobs in service.jobs.values():
        jobs.resume()
    return app


def body_allowance(app: Flask, environ: WSGIEnvironment) -> tuple[guards.Access, int]:
    """The access that a request needs and the bytes that it may send: none if its headers are refused."""
    with app.request_context({**environ}):
        settings, operation = app.extensions["textkin"].settings, _BY_ENDPOINT.get(request.endpoint or "")
        with suppress(HTTPException):
            guards.check_request(settings, _access())
            if operation and (operation.body or operation.method == "PUT"):
                return operation.access, MAX_BODY_BYTES if operation.body else settings.max_upload_mb << 20
    return "public", 0


def _access() -> guards.Access:
    operation = _BY_ENDPOINT.get(request.endpoint or "")
    return operation.access if operation else "read" if request.endpoint == "metrics" else "public"
