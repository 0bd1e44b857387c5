"""Leases and deadlines do not hold each other up."""

import threading
import uuid
from types import SimpleNamespace

import pytest

from tests.support.waiting import eventually
from workflows.bus import keeper as module
from workflows.bus import ticker


@pytest.fixture
def keeper(monkeypatch):
    """It holds one lease, and renews it every few milliseconds."""
    monkeypatch.setattr(module, "_RENEW_AFTER", 0.01)
    monkeypatch.setattr(ticker, "_AFTER_A_FAILURE", 0.01)
    own, claim = module.Keeper(), SimpleNamespace(token=uuid.uuid4())
    own.renewals = []
    own._renew = own.renewals.append
    own.hold(claim)
    yield own
    own.release(claim)


def test_a_deadline_whose_thread_cannot_start_stops_no_renewal_and_is_enforced_later(keeper, monkeypatch):
    start, refused, passed = threading.Thread.start, [], threading.Event()

    def start_unless_exhausted(thread):
        if thread.name == "deadline" and len(refused) < 3:
            refused.append(len(keeper.renewals))
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_exhausted)
    with keeper.deadline(0, passed.set):
        assert passed.wait(60)
        eventually(lambda: len(keeper.renewals) > refused[2])


def test_a_renewal_that_hangs_delays_no_deadline_and_one_that_fails_is_not_the_last(keeper):
    hanging, passed, over = threading.Event(), threading.Event(), threading.Event()

    def hang_and_fail(claims):
        keeper._renew = keeper.renewals.append
        hanging.set()
        over.wait(120)
        raise OSError("Too many open files")

    keeper._renew = hang_and_fail
    assert hanging.wait(60)
    with keeper.deadline(0.01, passed.set):
        assert passed.wait(60)
    keeper.renewals.clear()
    over.set()
    eventually(lambda: keeper.renewals)
