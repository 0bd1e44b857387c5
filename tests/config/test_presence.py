import threading

import psycopg
import pytest

from tests.support.proxy import Proxy
from tests.support.waiting import eventually
from workflows import bus
from workflows.bus import presence
from workflows.db import database, poolers
from workflows.models import Heartbeat
from workflows.runtime.store import node


@pytest.fixture
def proxy(clock, monkeypatch):
    with Proxy() as between:
        monkeypatch.setattr(database, "connect", lambda purpose: psycopg.connect(between.url, autocommit=True))
        yield between


def test_a_process_is_alive_for_as_long_as_it_is_connected(clock):
    eventually(lambda: presence.unserved_queues() == [bus.ENGINE, bus.CALLS])
    with presence.Presence(bus.CALLS), presence.Presence(presence.BEAT):
        (worker,), (beat,) = eventually(presence.workers), eventually(presence.beats)
        assert (worker.node, worker.queue, worker.polls, beat.node) == (node(), bus.CALLS, False, node())
        assert worker.since <= clock.now()
        assert presence.unserved_queues() == [bus.ENGINE]
    eventually(lambda: not presence.alive())


def test_it_is_alive_again_after_its_connection_was_cut(proxy):
    with presence.Presence(bus.ENGINE):
        eventually(presence.workers)
        proxy.down = True
        proxy.cut()
        eventually(lambda: not presence.workers())
        proxy.down = False
        eventually(presence.workers)


def test_its_pings_keep_it_alive_and_without_them_it_is_gone(proxy, monkeypatch):
    monkeypatch.setattr(presence, "PING_SECONDS", 0.01)
    monkeypatch.setattr(presence, "FROZEN_SECONDS", 1.0)
    with presence.Presence(bus.ENGINE):
        (first,) = eventually(presence.workers)
        answered = proxy.transactions
        eventually(lambda: proxy.transactions > answered + 120)
        assert presence.workers() == [first]
        proxy.silent = True
        eventually(lambda: not presence.workers())


def test_a_notice_that_comes_during_a_ping_is_heard(clock, monkeypatch):
    monkeypatch.setattr(presence, "PING_SECONDS", 0.001)
    looked = threading.Semaphore(0)
    with presence.Presence(bus.ENGINE, lambda _: looked.release()):
        for _ in range(200):
            assert looked.acquire(timeout=60)
            database.execute(f"NOTIFY {presence.CHANNEL}")


def test_a_long_host_name_gives_way_to_the_process_and_its_queue(clock, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "h" * 64)
    with presence.Presence(bus.ENGINE):
        (worker,) = eventually(presence.workers)
    assert (worker.node.strip("h"), worker.queue) == (node()[node().index(":") :], bus.ENGINE)


def test_behind_a_pooler_it_is_alive_until_it_leaves_or_its_heartbeat_is_old(clock, monkeypatch):
    monkeypatch.setattr(poolers, "stands_before", lambda connection: True)
    eventually(lambda: not presence.alive())
    with presence.Presence(bus.CALLS):
        assert [worker.polls for worker in eventually(presence.workers)] == [True]
        clock.advance("51s")
        assert presence.workers() == []
    eventually(lambda: not Heartbeat.objects.exists())
