"""JSON in and out, and the one shape of every error."""

import logging
from typing import Any, TypeVar

import orjson
from flask import Response, request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, UnsupportedMediaType

from textkin.errors import (
    ConflictError,
    InputError,
    MissingExtraError,
    ModelError,
    NotFoundError,
    StorageError,
)
from textkin.server.schemas import MAX_BODY_BYTES

log = logging.getLogger(__name__)

Schema = TypeVar("Schema", bound=BaseModel)

_KINDS: dict[type[Exception], tuple[int, str]] = {
    InputError: (400, "invalid_input"),
    NotFoundError: (404, "not_found"),
    ConflictError: (409, "conflict"),
    MissingExtraError: (501, "missing_extra"),
    ModelError: (503, "model_unavailable"),
    StorageError: (503, "storage_unavailable"),
}


def reply(body: object, status: int = 200) -> Response:
    return Response(
        orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), status, mimetype="application/json"
    )


def parse_body(schema: type[Schema]) -> Schema:
    # Browsers send no JSON to another site without asking it first, so this also stops forged writes.
    if not request.is_json:
        raise UnsupportedMediaType("Send JSON, with the header Content-Type: application/json.")
    # Werkzeug cuts a chunked body at its limit without a word, so the limit is applied here.
    if (request.content_length or 0) > MAX_BODY_BYTES or len(
        body := _read(MAX_BODY_BYTES + 1)
    ) > MAX_BODY_BYTES:
        raise RequestEntityTooLarge(
            f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send it in several requests."
        )
    try:
        return validate(schema, orjson.loads(body.removeprefix(b"\xef\xbb\xbf")))
    except orjson.JSONDecodeError as error:
        raise InputError(f"The body is not valid JSON in UTF-8: {error}. Correct it there.") from None


def validate(schema: type[Schema], data: Any) -> Schema:
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        fields = f"The fields are {', '.join(schema.model_fields)}."
        if not first["loc"]:
            raise InputError(f"Send a JSON object. {fields}") from None
        param = str(first["loc"][0])
        place = param + "".join(f"[{step}]" for step in first["loc"] if isinstance(step, int))
        hint = f" {fields}" if first["type"] in ("extra_forbidden", "missing") else ""
        raise InputError(f"{place}: {first['msg']}.{hint}", param=param) from None


def error_reply(error: Exception) -> Response:
    headers = []
    if isinstance(error, HTTPException):
        status, code, message = error.code or 500, error.name.lower().replace(" ", "_"), error.description
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    elif type(error) in _KINDS:
        (status, code), message = _KINDS[type(error)], str(error)
    else:
        log.error("%s %s failed", request.method, request.url_rule, exc_info=error)
        status, code, message = 500, "internal_error", "The server failed. Its log has the cause."
    kind = "invalid_request_error" if status < 500 else "server_error"
    response = reply(
        {"error": {"message": message, "type": kind, "param": getattr(error, "param", None), "code": code}},
        status,
    )
    response.headers.extend(headers)
    return response


def _read(most: int) -> bytes:
    blocks, size = [], 0
    while size < most and (block := request.stream.read(1 << 16)):
        blocks.append(block)
        size += len(block)
    return b"".join(blocks)
