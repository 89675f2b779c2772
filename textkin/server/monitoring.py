"""Request ids, Prometheus metrics and the access log. All name the route's pattern, never what was asked."""

import logging
import random
import re
import time
from functools import cache

from flask import Response, g, request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from textkin.server.service import Service

log = logging.getLogger("textkin.access")

_GIVEN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Monitor:
    def __init__(self, service: Service) -> None:
        self._logs, self._registry = service.settings.access_log, CollectorRegistry()
        labels = ["method", "route"]
        requests = Counter(
            "textkin_requests", "Requests answered.", [*labels, "status"], registry=self._registry
        )
        seconds = Histogram(
            "textkin_request_seconds",
            "Time to answer, queueing included.",
            labels,
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        queued = Gauge(
            "textkin_queued", "Requests or jobs running or waiting.", ["queue"], registry=self._registry
        )
        for gate in (service.light, service.heavy, service.indexing.gate, service.comparing.gate):
            queued.labels(gate.name).set_function(gate.__len__)
        ProcessCollector(registry=self._registry)

    def start(self) -> None:
        given = request.environ.get("HTTP_X_REQUEST_ID", "")
        g.began = (given if _GIVEN_ID.fullmatch(given) else random.randbytes(8).hex()), time.perf_counter()

    def finish(self, response: Response) -> None:
        id_, start = g.began
        seconds, rule = time.perf_counter() - start, request.url_rule
        # A client can make up any method or path, and each would be a new series.
        method, route = (request.method, rule.rule) if rule else ("other", "unmatched")
        self._requests(method, route, response.status_code).inc()
        self._seconds(method, route).observe(seconds)
        response.headers.add("X-Request-ID", id_)
        if self._logs:
            log.info("%s %s %s %d %.1f ms", id_, method, route, response.status_code, 1000 * seconds)

    def metrics(self) -> Response:
        return Response(generate_latest(self._registry), content_type=CONTENT_TYPE_LATEST)


def request_id() -> str:
    return str(g.began[0])
