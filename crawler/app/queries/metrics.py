"""Prometheus metrics on loopback. Each scrape reads the store, so they cost the crawl nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ...core.errors import StateError, UsageError
from ...store.folder import StateFolder
from .stats import gather

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


@contextmanager
def serve_metrics(folder: StateFolder, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Figures(folder))
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise UsageError(f"cannot listen on --metrics-port {port}: {error.strerror}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class _Figures(Collector):
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def collect(self) -> Iterator[Metric]:
        with suppress(StateError), self._folder.reading() as store:  # There may be no store yet.
            figures, times = gather(self._folder, store), store.counts("ms")
            seen = figures["filter"]
            yield CounterMetricFamily("crawler_pages", "Records other than redirects.", figures["pages"])
            yield CounterMetricFamily("crawler_redirects", "Redirects.", figures["redirects"])
            yield CounterMetricFamily("crawler_bytes", "Bytes of bodies, decompressed.", figures["bytes"])
            yield _labelled("crawler_responses", "Records by status.", "status", figures["by_status"])
            yield _labelled("crawler_errors", "Records by error.", "error", figures["by_error"])
            yield _labelled("crawler_skipped", "Skipped URLs by reason.", "reason", figures["skipped"])
            yield _labelled("crawler_worker_records", "Records by worker.", "worker", figures["by_worker"])
            yield GaugeMetricFamily("crawler_queued", "URLs in the queue.", figures["queued"])
            yield _histogram(times)
            for name in ("urls", "layers", "bytes", "fill", "error_rate", "false_positives"):
                yield GaugeMetricFamily(
                    f"crawler_filter_{name}", f"The filter's {name.replace('_', ' ')}.", seen[name]
                )


def _labelled(name: str, about: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, about, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


def _histogram(times: Mapping[float, int]) -> Metric:
    buckets = [(str(edge), sum(n for ms, n in times.items() if ms <= 1000 * edge)) for edge in _BUCKETS]
    total = sum(ms * count for ms, count in times.items()) / 1000
    about = "The time from a request's start to its body's end."
    return HistogramMetricFamily(
        "crawler_response_seconds", about, [*buckets, ("+Inf", sum(times.values()))], total
    )
