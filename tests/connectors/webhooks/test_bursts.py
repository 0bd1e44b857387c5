"""A burst of inbound events delays only its own trigger."""

from connectors.models import Delivery
from tests.connectors.webhooks.helpers import Hook, connect
from tests.support.bus import claim
from workflows import bus
from workflows.bus import dispatch


def burst(api, count):
    connect(api)
    hook = Hook(api, signal={"name": "paid", "key": "one"})
    assert {hook.send({"n": n}) for n in range(count)} == {202}
    return hook


def test_a_timer_is_claimed_ahead_of_events_that_came_before_it(api, clock):
    burst(api, 3)
    api.run("id: nap\nsteps: [{id: nap, kind: timer, duration: 1s}]")
    clock.advance("1s")
    assert [each.kind for each in claim(bus.ENGINE, 3)].count("timer") == 1


def test_an_event_with_many_before_it_gives_its_slot_back_and_keeps_their_order(api, monkeypatch):
    monkeypatch.setattr(dispatch, "_MOST_IN_A_TURN", 2)
    hook = burst(api, 5)
    dispatch.deliver(claim(bus.ENGINE, 5)[-1])
    assert Delivery.objects.of(api.tenant).filter(status="processed").count() == 2
    assert [each["status"] for each in hook.deliveries()] == ["processed"] * 5
    signals = Delivery.objects.of(api.tenant).order_by("settled_at").values_list("id", flat=True)
    assert list(signals) == sorted(signals)
