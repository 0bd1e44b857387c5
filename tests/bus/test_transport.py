import threading
from contextlib import ExitStack, closing

import kombu
import pytest
from django.db import connection

from tests.bus.test_claims import schedule
from tests.support.bus import claim
from tests.support.waiting import eventually, in_thread
from workflows import bus
from workflows.bus import dispatch, store, transport
from workflows.db import database, pool_line
from workflows.models import Wakeup


@pytest.mark.parametrize(("queue", "expected"), [(bus.ENGINE, [1, 2, 4]), (bus.CALLS, [1] * 7)])
def test_claims_outgrow_the_free_slots_only_where_they_cannot_be_calls(clock, monkeypatch, queue, expected):
    batches = []
    monkeypatch.setitem(dispatch.batch_handlers, "test", lambda claims: batches.append(len(claims)) or [])
    monkeypatch.setattr(transport, "_listeners", [])
    schedule("a", 7, queue=queue)
    with kombu.Connection(transport=transport.Transport) as broker, closing(broker.channel()) as channel:
        channel.basic_qos(prefetch_count=1)
        channel.basic_consume(queue, no_ack=False, callback=None, consumer_tag="test")
        eventually(lambda: channel.deliver_due(1) and sum(batches) == 7)
    assert batches == expected


def test_a_worker_whose_slots_are_full_still_takes_over_a_lost_workers_call(clock, monkeypatch):
    monkeypatch.setattr(transport, "_listeners", [])
    delivered = []
    schedule("lost", 1, queue=bus.CALLS)
    with database.connect("test") as dying:
        store.claim(dying, bus.CALLS, 1, store.BEGINNING, "")
    clock.advance("5s")
    schedule("a", 9, queue=bus.CALLS)
    with kombu.Connection(transport=transport.Transport) as broker, closing(broker.channel()) as channel:
        channel.basic_qos(prefetch_count=5)
        channel.basic_consume(bus.CALLS, no_ack=False, callback=delivered.append, consumer_tag="test")
        eventually(lambda: channel.deliver_due(1))
        assert not channel.deliver_due(0.05)
        clock.advance("6s")
        eventually(lambda: channel.deliver_due(1))
        assert [message.headers["claim"].tenant_id for message in delivered] == [*"aaaa", "lost"]
        for message in delivered:
            message.ack()


def test_calls_that_hang_in_every_slot_keep_no_other_flow_waiting(clock, monkeypatch):
    monkeypatch.setattr(transport, "_listeners", [])
    delivered = []
    schedule("a", 30, queue=bus.CALLS, flow="hanging")
    with kombu.Connection(transport=transport.Transport) as broker, closing(broker.channel()) as channel:
        channel.basic_qos(prefetch_count=10)
        channel.basic_consume(bus.CALLS, no_ack=False, callback=delivered.append, consumer_tag="test")
        eventually(lambda: channel.deliver_due(1))
        schedule("a", 3, queue=bus.CALLS, flow="other")
        eventually(lambda: channel.deliver_due(1))
        assert [message.headers["claim"].flow for message in delivered] == ["hanging"] * 8 + ["other"]
        for message in delivered:
            message.ack()


def test_a_takeover_goes_past_the_threads_that_queue_for_the_database(clock, monkeypatch):
    schedule("a", 1)
    claim(bus.ENGINE)
    clock.advance("11s")
    monkeypatch.setitem(dispatch.handlers, "test", bus.finish)
    (lapsed,) = claim(bus.ENGINE)
    with monkeypatch.context() as congested:
        congested.setattr(pool_line, "_front", threading.Semaphore(0))
        in_thread(dispatch.deliver, lapsed).result(30)
    assert not Wakeup.objects.exists()


def test_a_worker_claims_nothing_new_while_its_threads_queue_for_the_database(clock, monkeypatch):
    monkeypatch.setattr(transport, "_listeners", [])
    delivered, pool = [], connection.pool
    schedule("a", 1, queue=bus.CALLS)
    with kombu.Connection(transport=transport.Transport) as broker, closing(broker.channel()) as channel:
        channel.basic_qos(prefetch_count=9)
        channel.basic_consume(bus.CALLS, no_ack=False, callback=delivered.append, consumer_tag="test")
        eventually(lambda: channel.deliver_due(1))
        schedule("a", 1, queue=bus.CALLS)
        connection.close()
        with ExitStack() as held:
            for _ in range(pool.max_size):
                held.enter_context(pool.connection())
            threads = [in_thread(database.now) for _ in range(20)]
            eventually(lambda: pool_line.length() == len(threads))
            channel.deliver_due(1)
            assert len(delivered) == 1
        assert all(thread.result(60) for thread in threads)
        eventually(lambda: channel.deliver_due(1) and len(delivered) == 2)
        for message in delivered:
            message.ack()
