"""Request ids, Prometheus metrics and the access log. All name the route's pattern, never what was asked."""

import logging
import os
import random
import re
import time
from collections.abc import Iterator, Sized
from functools import cache, partial

from flask import Response, g, request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from textkin.server.service import Service

log = logging.getLogger("textkin.access")

_GIVEN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class _Gauges(Collector):
    """The queues, and what the service's processes use together."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        here = self._service
        queued = GaugeMetricFamily("textkin_queued", "Requests or jobs running or waiting.", labels=["queue"])
        queues: dict[str, Sized] = {"light": here.light, "heavy": here.heavy, **here.jobs}
        for name, queue in queues.items():
            queued.add_metric([name], len(queue))
        yield queued
        pids = [pid for pid in here.board.each("pid")[::-1] if pid] or [os.getpid()]
        first, *others = (ProcessCollector(pid=partial(str, pid), registry=None).collect() for pid in pids)
        for metric, *more in zip(first, *filter(None, others), strict=False):
            if metric.name not in ("process_start_time_seconds", "process_max_fds"):
                total = sum(each.samples[0].value for each in (metric, *more))
                metric.samples[0] = metric.samples[0]._replace(value=total)
            yield metric


class Monitor:
    def __init__(self, service: Service) -> None:
        self._logs, self._registry = service.settings.access_log, CollectorRegistry()
        self._registry.register(_Gauges(service))
        labels, own = ["method", "route"], self._registry if service.board.workers == 1 else None
        if not own:  # Each worker counts in a file, and this adds them up.
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        requests = Counter("textkin_requests", "Requests answered.", [*labels, "status"], registry=own)
        seconds = Histogram(
            "textkin_request_seconds",
            "Time to answer, queueing included.",
            labels,
            buckets=_SECONDS,
            registry=own,
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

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
