"""The tasks' Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from tasks_inbox.models import IS_ACTIVE, Task
from tasks_inbox.tasks import eligibility
from workflows.metrics import Scrape, gauge


def collect(scrape: Scrape) -> Iterator[Metric]:
    active = Task.objects.filter(IS_ACTIVE)
    yield scrape.by_tenant("tasks_open", "Tasks that wait for a person.", active)
    yield scrape.by_tenant(
        "tasks_overdue", "Those past their due time.", active.filter(eligibility.overdue(scrape.now))
    )
    counts = {tenant: eligibility.count_unworkable(tenant) for tenant, _ in scrape.counted(active)}
    unworkable = ((tenant, counts.get(tenant, 0)) for tenant in scrape.tenants)
    yield gauge("tasks_unworkable", "Those that nobody is eligible for.", ["tenant"], unworkable)
