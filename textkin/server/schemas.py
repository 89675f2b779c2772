"""What all requests share, and their limits."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler

from textkin.errors import InputError

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_REPLY_BYTES = 128 * 1024 * 1024
LIGHT_BYTES = 32 * 1024
"""A larger body waits on disk, and its request in the heavy queue."""
MAX_ITEMS = 10_000
MAX_K = 1000
MAX_PAIRS = 100_000
MAX_UPLOADED_PAIRS = 1_000_000
MAX_QUERIES = 1000
MAX_TEXTS = 2048
MAX_QUERY_CHARACTERS = 100_000
MAX_ENCODED_CHARACTERS = 5_000_000

# A blank text is refused further down, in better words.
Text = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS, json_schema_extra={"minLength": 1})]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """Every list stops at its first bad item, or each would get an error a hundred times its size."""
        schema = handler(source)
        pending: list[Any] = [handler.resolve_ref_schema(schema)]
        while pending:
            if isinstance(node := pending.pop(), dict):
                if node.get("type") == "list":
                    node["fail_fast"] = True
                pending += node.values()
            elif isinstance(node, list | tuple):
                pending += node
        return schema


class QueryString(Request):
    """A field that may repeat has the default []."""

    model_config = ConfigDict(strict=False)


def example(**fields: Any) -> ConfigDict:
    """A request to try, for the API's documentation."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def check_size(texts: Iterable[object], param: str) -> None:
    """Of all that one request would have encoded while its client waits."""
    size = sum(len(text) for text in texts if isinstance(text, str))
    if size > MAX_ENCODED_CHARACTERS:
        raise InputError(
            t"The texts have {size:,} characters, and the limit for one request is "
            t"{MAX_ENCODED_CHARACTERS:,}. "
            t"Send them in several.",
            param=param,
        )
