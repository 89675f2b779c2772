"""Routes for collections, their records and search."""

from typing import Any

from flask import Blueprint, Response, request

from textkin.errors import InputError
from textkin.server import schemas
from textkin.server.protocol import parse_body, reply, validate
from textkin.server.service import service

routes = Blueprint("collections", __name__, url_prefix="/v1/collections")


@routes.get("")
def list_collections() -> Response:
    return reply({"collections": service().store.collections()})


@routes.post("")
def create_collection() -> Response:
    body = parse_body(schemas.NewCollection)
    own_vectors = body.encoder is None and "encoder" in body.model_fields_set
    encoder = None if own_vectors else service().encoder(body.encoder)
    return reply(service().store.create(body.name, encoder, body.dim).info(), 201)


@routes.get("/<name>")
def describe_collection(name: str) -> Response:
    return reply(service().store[name].info())


@routes.delete("/<name>")
def drop_collection(name: str) -> Response:
    service().store.drop(name)
    return reply({"dropped": name})


@routes.post("/<name>/records")
def upsert_records(name: str) -> Response:
    body = parse_body(schemas.Upsert)
    return reply(service().store[name].upsert(body.records, body.vectors))


@routes.get("/<name>/records")
def read_records(name: str) -> Response:
    page = validate(schemas.Page, {**request.args, "id": request.args.getlist("id") or None})
    collection = service().store[name]
    return reply({"records": collection.get(page.id) if page.id else collection.page(page.after, page.limit)})


@routes.delete("/<name>/records")
def delete_records(name: str) -> Response:
    body = parse_body(schemas.Deletion)
    return reply({"deleted": service().store[name].delete(body.ids, body.where)})


@routes.post("/<name>/search")
def search(name: str) -> Response:
    return reply({"hits": service().store[name].search(**_search_arguments(schemas.Search))})


@routes.post("/<name>/search-many")
def search_many(name: str) -> Response:
    results = service().store[name].search_many(**_search_arguments(schemas.SearchMany))
    return reply({"results": [{"hits": hits} for hits in results]})


@routes.post("/<name>/neighbours")
def neighbours(name: str) -> Response:
    return reply({"hits": service().store[name].neighbours(**_search_arguments(schemas.Neighbours))})


@routes.post("/<name>/duplicates")
def duplicates(name: str) -> Response:
    return reply({"groups": service().store[name].duplicates(**vars(parse_body(schemas.Duplicates)))})


def _search_arguments(schema: type[schemas.Ranking]) -> dict[str, Any]:
    body, reranker = parse_body(schema), service().reranker
    if body.rerank and not reranker:
        raise InputError(
            "No reranker is enabled here. Ask the operator to add `--reranker MODEL`.", param="rerank"
        )
    return {**vars(body), "rerank": reranker if body.rerank else None}
