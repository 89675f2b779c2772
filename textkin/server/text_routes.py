"""Routes that work on the texts in the request alone."""

from flask import Blueprint, Response

from textkin.embeddings.similarity import similarity
from textkin.errors import InputError
from textkin.evaluation.comparison import compare
from textkin.evaluation.report import html_report
from textkin.server import schemas
from textkin.server.protocol import parse_body, reply
from textkin.server.service import service
from textkin.text.discovery import new_words

routes = Blueprint("texts", __name__, url_prefix="/v1")


@routes.post("/similarity")
def compare_two() -> Response:
    body = parse_body(schemas.Pair)
    return reply(similarity(body.text1, body.text2, service().encoder(body.encoder)))


@routes.post("/compare")
def compare_encoders() -> Response:
    body = parse_body(schemas.Compare)
    if [body.text1, body.text2].count(None) != (0 if body.pairs is None else 2):
        raise InputError("Give either text1 and text2, or pairs.", param="pairs")
    names = body.encoders or [name for name in service().enabled if name != "bert"] or service().enabled
    found = compare(
        [(body.text1, body.text2)] if body.pairs is None else body.pairs,
        {name: service().encoder(name) for name in names},
        fit=body.fit,
    )
    figures = {"results": found.side_by_side()} if body.pairs is None else found.to_json()
    return reply(figures | {"report": html_report(found)} if body.report else figures)


@routes.post("/new-words")
def find_new_words() -> Response:
    return reply({"words": new_words(**vars(parse_body(schemas.NewWords)))})
