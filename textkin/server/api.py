"""Routes as typed functions. Their annotations drive both the checks on a request and the OpenAPI document.

A view's `body` parameter is its JSON, and `query` its query string. What it returns is sent as JSON.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

from flask import Response, request
from pydantic import BaseModel

from textkin.server.guards import Access, client
from textkin.server.protocol import parse_body, reply, validate
from textkin.server.schemas import LIGHT_BYTES
from textkin.server.service import service

Method = Literal["GET", "POST", "PUT", "DELETE"]


@dataclass(frozen=True)
class Operation:
    method: Method
    rule: str
    tag: str
    view: Callable[..., Any]
    body: type[BaseModel] | None
    query: type[BaseModel] | None
    returns: Any
    access: Access
    status: int
    heavy: bool
    """Whether even a short request may take long."""

    @property
    def description(self) -> str:
        return inspect.getdoc(self.view) or ""

    def answer(self, **path: str) -> Response:
        if self.access == "public":
            return self._call(path)
        size = request.content_length
        heavy = self.heavy or (
            size > LIGHT_BYTES if size is not None else "HTTP_TRANSFER_ENCODING" in request.environ
        )
        here = service()
        gate, asker = here.heavy if heavy else here.light, client(here.settings)
        gate.enter(asker)
        try:
            return self._call(path)
        finally:
            gate.leave(asker)

    def _call(self, path: dict[str, str]) -> Response:
        arguments: dict[str, Any] = {**path}
        if self.body:
            arguments["body"] = parse_body(self.body)
        if self.query:
            fields = self.query.model_fields
            arguments["query"] = validate(
                self.query,
                {
                    name: values
                    if len(values) > 1 or (name in fields and fields[name].default == [])
                    else values[0]
                    for name, values in request.args.lists()
                },
            )
        result = self.view(**arguments)
        return result if isinstance(result, Response) else reply(result, self.status)


class Routes:
    def __init__(self, tag: str, prefix: str = "/v1") -> None:
        self.operations: list[Operation] = []
        self._tag, self._prefix = tag, prefix

    def __call__[View: Callable[..., Any]](
        self, method: Method, rule: str, *, access: Access = "read", status: int = 200, heavy: bool = False
    ) -> Callable[[View], View]:
        def add(view: View) -> View:
            hints = get_type_hints(view)
            types = hints.get("body"), hints.get("query"), hints["return"]
            self.operations.append(
                Operation(method, self._prefix + rule, self._tag, view, *types, access, status, heavy)
            )
            return view

        return add
