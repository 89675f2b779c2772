"""Cutting texts into words. A client chooses a method and may send words, but never names a file."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from textkin.errors import InputError
from textkin.server.api import Routes
from textkin.server.schemas import MAX_ITEMS, Request
from textkin.server.service import service
from textkin.text.segmenters import Method, Mode, load_segmenter

MAX_CHARACTERS = 2_000_000
MAX_CLIENT_WORD = 32
MAX_LATTICE_CHARACTERS = {"precise": 100_000, "search": 100_000, "full": 20_000}
"""jieba keeps every word that matches, and a client's words could all match at every character."""

route = Routes("texts")


class Segment(Request):
    text: str | None = None
    texts: Annotated[list[str], Field(max_length=MAX_ITEMS)] | None = None
    method: Method = "jieba"
    mode: Mode = "precise"
    hmm: bool = True
    dictionary: (
        Annotated[list[Annotated[str, Field(max_length=MAX_CLIENT_WORD)]], Field(max_length=MAX_ITEMS)] | None
    ) = None
    extend: bool = False
    keep_latin: bool = False


@dataclass(frozen=True)
class Pieces:
    words: list[str] | list[list[str]]


@route("POST", "/segment")
def segment(body: Segment) -> Pieces:
    """Cut a text, or each text, into words."""
    if (body.text is None) == (body.texts is None):
        raise InputError("Give either text or texts.", param="text")
    limit = (
        MAX_LATTICE_CHARACTERS[body.mode] if body.method == "jieba" and body.dictionary else MAX_CHARACTERS
    )
    if sum(map(len, body.texts or [body.text or ""])) > limit:
        raise InputError(
            t"The limit is {limit:,} characters. Send them in several requests.",
            param="text" if body.texts is None else "texts",
        )
    model = service().segmenter if body.method == "neural" else None
    if body.method == "neural" and not model:
        raise InputError(
            "neural is not enabled here. Choose another method, or ask the operator to train a model with "
            "`textkin train segmenter` and name it with `textkin serve --segmenter`.",
            param="method",
        )
    segmenter = load_segmenter(**body.model_dump(exclude={"text", "texts"}), model=model)
    return Pieces(segmenter.cut(body.text or "") if body.texts is None else segmenter.cut_many(body.texts))
