"""The service's Prometheus metrics. No label names a workload or a member, so the series do not grow with the fleet."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .._api.conditions import Condition, ConditionType
from .._api.objects import dig
from .._engine import EngineStatus
from .._fleet.write_counts import WriteKind
from .supervisor import Supervisor

with contextlib.suppress(ImportError):
    from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics:
    """A Prometheus collector. It reads the engine at each scrape, on the engine's own thread."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def collect(self) -> Iterator[Metric]:
        supervisor = self._supervisor
        writes = CounterMetricFamily("flotilla_writes", "Writes, without Leases and probe times.", labels=["type"])
        for change in WriteKind:
            writes.add_metric([change.value], supervisor.counts[change])
        yield writes
        yield CounterMetricFamily("flotilla_engine_failures", "Times that the engine failed.", supervisor.failures)
        yield GaugeMetricFamily("flotilla_ready", "Whether the hub is being read.", supervisor.is_ready)
        if supervisor.status:
            yield from _own_state(supervisor.status)
        # What is remembered of a hub that cannot be read is not known to be true.
        if supervisor.status and supervisor.is_ready:
            yield from _fleet_state(supervisor.status)


def _own_state(status: EngineStatus) -> Iterator[Metric]:
    held = {"hub": int(status.is_leader), "member": len(status.served_members)}
    yield _gauge("flotilla_leases_held", "Leases that this reconciler holds.", "half", held)
    yield _gauge("flotilla_queue_depth", "Objects that wait to be reconciled.", "half", status.queue_depths)


def _fleet_state(status: EngineStatus) -> Iterator[Metric]:
    ready = Counter(dig(condition, "status", default="Unknown").lower() for condition in status.ready_conditions())
    yield _gauge("flotilla_members", "Members, by their Ready condition.", "ready", ready, ("true", "false", "unknown"))
    health = Counter(_health(plan.summary.condition(ConditionType.HEALTHY)) for plan in status.plans.values())
    yield _gauge("flotilla_workloads", "Workloads, by health.", "health", health, ("healthy", "unhealthy", "unknown"))
    pending = Counter(entry.reason for entry in status.pending())
    yield _gauge("flotilla_pending", "What is not as the hub wants it, by reason.", "reason", pending)


def _health(condition: Condition | None) -> str:
    if condition is None or condition.holds is None:
        return "unknown"
    return "healthy" if condition.holds else "unhealthy"


def _gauge(name: str, about: str, label: str, values: Mapping[str, int], always: Sequence[str] = ()) -> Metric:
    gauge = GaugeMetricFamily(name, about, labels=[label])
    for key in always or sorted(values):
        gauge.add_metric([key], values.get(key, 0))
    return gauge
