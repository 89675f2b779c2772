"""Routes that work on the texts in the request alone."""

from flask import Blueprint, Response

from textkin.embeddings.similarity import similarity
from textkin.server import schemas
from textkin.server.protocol import parse_body, reply
from textkin.server.service import service

routes = Blueprint("texts", __name__, url_prefix="/v1")


@routes.post("/similarity")
def compare_two() -> Response:
    body = parse_body(schemas.Pair)
    return reply(similarity(body.text1, body.text2, service().encoder(body.encoder)))
