"""Redis and RabbitMQ as the carriers of hints."""

import math
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest

from tests.processes.test_workers import until
from tests.support import rabbitmq
from tests.support.processes import free_port
from tests.support.servers import Redis
from tests.support.waiting import eventually
from workflows import bus
from workflows.bus import hints, listener
from workflows.bus.hinted import HintedListener
from workflows.db import poolers
from workflows.models import Wakeup

pytestmark = pytest.mark.servers

PAY = "id: pay\nsteps: [{id: pay, kind: call, tool: http.request, input: {method: POST, url: SERVICE/pay}}]"
WRITE = """
from django.db import transaction
from workflows import bus
with transaction.atomic():
    bus.schedule(bus.Wakeup(kind="undone", tenant_id="a", queue=bus.CALLS))
    transaction.set_rollback(True)
bus.schedule(bus.Wakeup(kind="alone", tenant_id="a"))
import signal; signal.pause()
"""


class Broker(ExitStack):
    """It comes back empty, at the same address."""

    def __init__(self, kind, folders):
        super().__init__()
        self.kind, self.folders, self.port = kind, folders, free_port()
        login = f"{rabbitmq.USER}:{rabbitmq.PASSWORD}@" if kind == "amqp" else ""
        self.url = f"{kind}://{login}127.0.0.1:{self.port}"

    def start(self):
        amqp = self.kind == "amqp"
        self.enter_context(rabbitmq.serving(self.folders.mktemp("rabbitmq"), self.port) if amqp else Redis(self.port))


@pytest.fixture(params=["redis", "amqp"])
def broker(request, tmp_path_factory, settings):
    with Broker(request.param, tmp_path_factory) as chosen:
        settings.STEPWELL_BROKER_URL = chosen.url
        yield chosen


def test_a_broker_wakes_a_worker_that_neither_listens_nor_polls_and_its_loss_costs_nothing(
    broker, api, processes, monkeypatch, caplog
):
    monkeypatch.setattr(poolers, "may_listen", lambda connection: False)
    monkeypatch.setattr(listener, "_POLL", math.inf)
    monkeypatch.setattr(listener, "LEASE", timedelta(days=1))
    url = {"CELERY_BROKER_URL": broker.url}
    workflow = api.publish(PAY)
    api.settled(api.start(workflow))
    web = processes.serve("web", **url)

    def start():
        return web.api("POST", "/runs", {"workflow": workflow}, api.token)["id"]

    with closing(HintedListener(bus.CALLS, rescan_seconds=0)) as deaf:

        def claimed():
            return [str(claim.run_id) for claim in deaf.take(lambda: 1, 0.1)]

        assert claimed() == []
        early = start()
        eventually(lambda: "Cannot send hints" in web.output and "Cannot receive hints" in caplog.text)
        assert claimed() == []
        broker.start()
        assert eventually(claimed) == [early]
        for _ in range(3):
            Wakeup.objects.all().delete()  # or the end of a lease would wake it
            run = start()
            assert eventually(claimed) == [run]

    heard = {queue: [] for queue in (bus.ENGINE, bus.CALLS)}
    with ExitStack() as stack:
        for queue, kept in heard.items():
            stack.callback(hints.Receiver(f"stepwell_{queue}", kept.append).close)
        eventually(lambda: all(heard.values()))
        processes.start("shell", "-c", WRITE, **url)
        due = eventually(lambda: heard[bus.ENGINE][1:])
        assert [float(each) for each in due] == [Wakeup.objects.get(kind="alone").due_at.timestamp()]
        assert heard[bus.CALLS] == ["0"]
    Wakeup.objects.all().delete()

    worker = processes.start("worker", **url)
    until(api, start(), "completed")
    broker.close()
    until(api, start(), "completed")
    assert (worker.stop(), web.stop()) == (0, 0)
    assert rabbitmq.PASSWORD not in worker.output + web.output
    assert "Traceback" not in worker.output + web.output
