"""The OpenAPI document. pydantic generates every schema, from the types that the routes declare."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from textkin.server.api import Operation
from textkin.server.protocol import Error

_FILE = {"type": "string", "format": "binary"}
_ONE_FILE = {"application/octet-stream": {"schema": _FILE}}
_FORM = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": {"type": "array", "items": _FILE}}}
    }
}
_VARIABLE = re.compile(r"<(?:path:)?(\w+)>")
_ERRORS = {
    "4XX": "The request cannot be served as it is; the message says why.",
    "5XX": "A model or the store is out of use.",
}


class _Schemas(GenerateJsonSchema):
    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        """Every tuple here holds one type. Many tools cannot read the `prefixItems` of a mixed one."""
        made = super().tuple_schema(schema)
        made["items"] = made.pop("prefixItems")[0]
        return made


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    kinds: set[tuple[Any, str]] = {(each.body, "validation") for each in operations if each.body}
    kinds |= {(kind, "serialization") for kind in (Error, *(each.returns for each in operations))}
    wanted: list[Any] = [(kind, mode, TypeAdapter(kind)) for kind, mode in kinds]
    schemas, shared = TypeAdapter.json_schemas(
        wanted, ref_template="#/components/schemas/{model}", schema_generator=_Schemas
    )

    def content(kind: Any, mode: Any = "serialization") -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[kind, mode]}}}

    paths: dict[str, dict[str, Any]] = {}
    for each in operations:
        summary, _, more = each.description.partition("\n\n")
        fields = each.query.model_json_schema()["properties"] if each.query else {}
        entry = {
            "operationId": each.view.__name__,
            "tags": [each.tag],
            "summary": summary,
            "description": more + " Needs a read-write key." * (each.access == "write"),
            "security": [] if each.access == "public" else [{"key": []}, {}],
            "parameters": [
                *(
                    {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                    for name in _VARIABLE.findall(each.rule)
                ),
                *({"name": name, "in": "query", "schema": schema} for name, schema in fields.items()),
            ],
            "responses": {
                str(each.status): {"description": "Success.", **content(each.returns)},
                **{status: {"description": said, **content(Error)} for status, said in _ERRORS.items()},
            },
        }
        if each.body:
            entry["requestBody"] = {"required": True, **content(each.body, "validation")}
        elif each.method == "PUT":
            entry["requestBody"] = {"content": _ONE_FILE if each.rule.endswith("<filename>") else _FORM}
        paths.setdefault(_VARIABLE.sub(r"{\1}", each.rule), {})[each.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "textkin", "version": version("textkin")},
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
