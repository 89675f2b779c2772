"""What the operator decides. Each setting is an argument, or else the variable TEXTKIN_<NAME>."""

import os
import re
from typing import Annotated, Any, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from textkin.errors import InputError, Option
from textkin.server.complaints import complaint

Keys = Annotated[list[str], Field(repr=False)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    encoders: list[str] = []
    reranker: str | None = None
    segmenter: str | None = None
    api_key: Keys = []
    read_key: Keys = []
    no_auth: bool = False
    allow_host: list[str] = []
    cors: list[str] = []
    queue: Annotated[int, Field(ge=0, le=2048)] = 256
    max_upload_mb: Annotated[int, Field(ge=1)] = 1024
    body_timeout: Annotated[float, Field(gt=0, le=86_400)] = 60
    access_log: bool = False

    @staticmethod
    def of(**given: Any) -> Settings:
        """An argument of None is not given. A variable holds a list's items apart by spaces."""
        values: dict[str, Any] = {}
        for name, field in Settings.model_fields.items():
            if found := os.environ.get(f"TEXTKIN_{name.upper()}", "").strip():
                values[name] = found.split() if get_origin(field.annotation) is list else found
        try:
            return Settings(**values | {name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            name = str(first["loc"][0])
            spelt = f"TEXTKIN_{name.upper()}" if name in values and given.get(name) is None else Option(name)
            raise InputError(t"{spelt} is not valid: {complaint(first)}.", param=name) from None

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.read_key)

    @field_validator("encoders", "api_key", "read_key", "allow_host", "cors", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("api_key", "read_key")
    @classmethod
    def _sendable(cls, keys: list[str]) -> list[str]:
        if not all(re.fullmatch(r"[!-~]+", key) for key in keys):
            raise InputError(
                "a key is ASCII without spaces, and not empty. Make one with `openssl rand -hex 24`"
            )
        return keys

    @field_validator("cors")
    @classmethod
    def _origins(cls, origins: list[str]) -> list[str]:
        if not all(re.fullmatch(r"\*|[a-z-]+://[^/\s*]+/?", origin) for origin in origins):
            raise InputError("write an origin such as https://example.com, or *")
        return [origin.rstrip("/").lower() for origin in origins]
