"""`/metrics`, for Prometheus. The figures span all tenants, so the token must be a superuser's."""

from collections.abc import Iterator

from django.db.models import Count, Min
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from workflows import bus, database
from workflows.bus import store
from workflows.errors import Forbidden
from workflows.models import Access, BusCounter, DeadLetter, Wakeup


class _Bus(Collector):
    def collect(self) -> Iterator[Metric]:
        now = database.now()
        depth = GaugeMetricFamily("stepwell_wakeups_due", "Wakeups that wait for a worker.", labels=["queue"])
        lag = GaugeMetricFamily(
            "stepwell_wakeup_lag_seconds", "How long the oldest of them has waited.", labels=["queue"]
        )
        for queue in (bus.ENGINE, bus.CALLS):
            due = Wakeup.objects.filter(queue=queue, due_at__lte=now).aggregate(count=Count("*"), oldest=Min("due_at"))
            depth.add_metric([queue], due["count"])
            lag.add_metric([queue], (now - (due["oldest"] or now)).total_seconds())
        yield from (depth, lag)
        counts = dict(BusCounter.objects.values_list("name", "value"))
        yield CounterMetricFamily(
            "stepwell_wakeups_stale", "Wakeups that came too late to change anything.", counts.get("stale", 0)
        )
        yield CounterMetricFamily(
            "stepwell_wakeups_rescued", "Wakeups that only the backstop rescan found.", counts.get("rescued", 0)
        )
        yield GaugeMetricFamily("stepwell_dead_letters", "Wakeups that kept failing.", DeadLetter.objects.count())
        yield GaugeMetricFamily(
            "stepwell_oldest_transaction_seconds",
            "The age of the oldest transaction that keeps vacuum from removing dead rows.",
            store.oldest_transaction_seconds(),
        )


class Metrics(APIView):
    basename = "metrics"
    read_access = write_access = Access.VIEWER

    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        if not request.user.is_superuser:
            raise Forbidden("The metrics span all tenants, so only a superuser can read them.")
        return HttpResponse(generate_latest(_Bus()), content_type=CONTENT_TYPE_LATEST)
