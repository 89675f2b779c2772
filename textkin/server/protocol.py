"""JSON in and out, and the one shape of every error."""

import logging
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NotRequired, TypedDict, cast

import orjson
from flask import Response, request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, UnsupportedMediaType
from werkzeug.http import parse_accept_header

from textkin.errors import InputError, Option, TextkinError
from textkin.messages import LANGUAGE, LANGUAGES, Message, Text, translate
from textkin.server.complaints import complaint
from textkin.server.schemas import MAX_BODY_BYTES, MAX_REPLY_BYTES

log = logging.getLogger(__name__)


_STATUSES = {
    "not_found": 404,
    "conflict": 409,
    "missing_extra": 501,
    "model_unavailable": 503,
    "storage_unavailable": 503,
}


class Fault(TypedDict):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    code: str
    details: NotRequired[dict[str, Any]]
    """Such as the `columns` to choose from; and `parts`, the message with each option as an object."""


@dataclass(frozen=True)
class Error:
    error: Fault


def reply(body: object, status: int = 200) -> Response:
    return Response(to_json(body), status, content_type="application/json")


def to_json(value: object) -> bytes:
    """With every Text in it in the reader's language."""
    if LANGUAGE.get() == "en":
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    return orjson.dumps(value, _translated, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_SUBCLASS)


def _translated(value: Any) -> object:
    """orjson hands over every subclass of a built-in type, and not only Text."""
    if isinstance(value, Text):
        return _readable(translate(value))
    for kind in (str, int, list, dict):
        if isinstance(value, kind):
            return cast(Any, kind)(value)
    raise TypeError


@lru_cache(maxsize=64)
def accepted_language(header: str) -> str:
    """Of an Accept-Language header: the first that textkin speaks, whatever its region or script."""
    wanted = sorted(parse_accept_header(header), key=lambda each: -each[1])
    spoken = (tag.lower().partition("-")[0] for tag, quality in wanted if quality)
    return next(filter(LANGUAGES.__contains__, spoken), "en")


def within_limit(items: Iterable[object], remedy: Message) -> Any:
    """A list for a reply. Its items are taken one by one, and none after the reply has grown too large."""
    fragments, size = [], 0
    for item in items:
        if (size := size + len(encoded := orjson.dumps(item))) > MAX_REPLY_BYTES:
            raise InputError(t"The reply would be over {MAX_REPLY_BYTES >> 20} MiB. {Text(remedy)}")
        fragments.append(orjson.Fragment(encoded))
    return fragments


def parse_body[Schema: BaseModel](schema: type[Schema]) -> Schema:
    # Browsers send no JSON to another site without asking it first, so this also stops forged writes.
    if not request.is_json:
        raise UnsupportedMediaType("Send JSON, with the header Content-Type: application/json.")
    body = b"".join(body_blocks(MAX_BODY_BYTES, "Send it in several requests, or upload it as a file."))
    try:
        return validate(schema, orjson.loads(body.removeprefix(b"\xef\xbb\xbf")))
    except orjson.JSONDecodeError as error:
        raise InputError(t"The body is not valid JSON in UTF-8: {error}. Correct it there.") from None


def body_blocks(most: int, remedy: Message) -> Iterator[bytes]:
    """Werkzeug cuts a chunked body at its limit without a word, so the limit is applied here."""
    size, stated = 0, request.content_length
    while max(size, stated or 0) <= most:
        if size == stated or not (block := request.stream.read(1 << 16)):
            if size < (stated or 0):
                raise InputError("The body ended before its Content-Length. Send it again.")
            return
        size += len(block)
        yield block
    raise RequestEntityTooLarge(Text(t"The body is over {most >> 20:,} MiB. {Text(remedy)}"))


def validate[Schema: BaseModel](schema: type[Schema], data: Any) -> Schema:
    if isinstance(data, dict) and len(data) > len(known := schema.model_fields):
        # Each unknown field would get an error of its own, and one is enough.
        unknown = next(name for name in data if name not in known)
        data = {name: data[name] for name in (*known, unknown) if name in data}
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        fields = t"The fields are {', '.join(schema.model_fields)}."
        if not first["loc"]:
            raise InputError(t"Send a JSON object. {fields}") from None
        param = str(first["loc"][0])
        place = param + "".join(f"[{step}]" for step in first["loc"] if isinstance(step, int))
        hint = t" {fields}" if first["type"] in ("extra_forbidden", "missing") else ""
        raise InputError(t"{place}: {complaint(first)}.{hint}", param=param) from None


def fault_of(error: Exception, during: str) -> tuple[int, Fault]:
    """The status and what to tell the client. An unforeseen error is logged under `during`."""
    status, code, details = 500, "internal_error", dict[str, Any]()
    if isinstance(error, HTTPException):
        status, code, message = (
            error.code or 500,
            error.name.lower().replace(" ", "_"),
            translate(error.description or ""),
        )
    elif isinstance(error, TextkinError):
        status, code, details = _STATUSES.get(error.code, 400), error.code, {**error.details}
        message = translate(error.message.with_options(lambda option: "=".join(filter(None, option))))
        parts = list(error.message.parts(LANGUAGE.get()))
        if any(isinstance(part, Option) for part in parts):
            details["parts"] = [
                part._asdict() if isinstance(part, Option) else _readable(part) for part in parts
            ]
    else:
        # Where it happened, but not its message, which may quote a user's text.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s failed with %s at\n%s", during, type(error).__name__, place)
        message = translate(t"The server failed. Its log has the cause, under {during}.")
    kind: Any = "invalid_request_error" if status < 500 else "server_error"
    fault = Fault(message=_readable(message), type=kind, param=getattr(error, "param", None), code=code)
    return status, fault | {"details": details} if details else fault


def _readable(text: str) -> str:
    return text.encode(errors="replace").decode()
