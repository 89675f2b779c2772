"""Routes for collections, their records and search."""

from flask import Blueprint, Response, request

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
    return reply({"hits": service().store[name].search(**vars(parse_body(schemas.Search)))})
