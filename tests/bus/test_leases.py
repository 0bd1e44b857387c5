"""Leases and deadlines do not hold each other up."""

import threading
import uuid
from types import SimpleNamespace

import pytest

from tests.support.waiting import eventually
from workflows.bus import leases as module
from workflows.bus import ticker
from workflows.bus.deadlines import Deadlines


@pytest.fixture
def leases(monkeypatch):
    """It holds one lease, and renews it every few milliseconds."""
    monkeypatch.setattr(module, "_RENEW_AFTER", 0.01)
    monkeypatch.setattr(ticker, "_AFTER_A_FAILURE", 0.01)
    own, claim = module.Leases(), SimpleNamespace(token=uuid.uuid4())
    own.renewals = []
    own._renew = own.renewals.append
    own.hold(claim)
    yield own
    own.release(claim)


def test_a_deadline_whose_thread_cannot_start_stops_no_renewal_and_is_enforced_later(leases, monkeypatch):
    start, refused, passed = threading.Thread.start, [], threading.Event()

    def start_unless_exhausted(thread):
        if thread.name == "deadline" and len(refused) < 3:
            refused.append(len(leases.renewals))
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_exhausted)
    with Deadlines().within(0, passed.set):
        assert passed.wait(60)
        eventually(lambda: len(leases.renewals) > refused[2])


def test_a_renewal_that_hangs_delays_no_deadline_and_one_that_fails_is_not_the_last(leases):
    hanging, passed, over = threading.Event(), threading.Event(), threading.Event()

    def hang_and_fail(claims):
        leases._renew = leases.renewals.append
        hanging.set()
        over.wait(120)
        raise OSError("Too many open files")

    leases._renew = hang_and_fail
    assert hanging.wait(60)
    with Deadlines().within(0.01, passed.set):
        assert passed.wait(60)
    leases.renewals.clear()
    over.set()
    eventually(lambda: leases.renewals)
