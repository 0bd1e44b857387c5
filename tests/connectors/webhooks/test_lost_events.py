"""An event that was acknowledged is never dropped unseen."""

import json
from importlib import import_module

from django.db import connection

from connectors.models import Delivery
from connectors.webhooks import periods
from tests.connectors.webhooks.helpers import Hook, connect, mac
from workflows.models import Signal

HEAR = "[{id: hear, kind: signal, signal: paid, key: a, set: {got: '${ result }'}}]"


def post(hook, event, **headers):
    body = json.dumps(event).encode()
    return hook.post(body, {"X-Signature": mac("hush", body).hex(), **headers}).status_code


def test_without_an_id_header_only_an_identical_event_is_a_duplicate(api):
    connect(api, "hmac")
    hook = Hook(api, input={"id": "${ event.id }"})
    made, paid, changed = {"id": 7, "type": "made"}, {"id": 7, "type": "paid"}, {"id": 7, "type": "paid", "sum": 2}
    assert [post(hook, event) for event in (made, paid, changed, paid, made)] == [202, 202, 202, 200, 200]
    assert [api.output(each["run"]) for each in hook.deliveries()] == [{"id": "7"}] * 3
    assert [len(api.list(f"/deliveries?external_id={wanted}")) for wanted in (7, 8)] == [3, 0]


def test_the_same_body_under_another_type_header_is_another_event(api):
    connect(api, "hmac", {"type_header": "Topic"})
    hook = Hook(api)
    assert [post(hook, {"id": 7}, Topic=topic) for topic in ("made", "paid", "paid")] == [202, 202, 200]


def test_an_id_header_alone_tells_a_duplicate(api):
    connect(api, "hmac", {"id_header": "Event"})
    hook = Hook(api)
    assert [post(hook, {"try": n}, Event=event) for n, event in ((1, "a"), (2, "a"), (1, "b"))] == [202, 200, 202]


def story(api, delivery):
    return api.pages().get(f"/admin/connectors/delivery/{delivery['id']}/change/").text


def test_a_triggers_signal_lasts_as_long_as_its_delivery(api, clock):
    connect(api)
    hook = Hook(api, HEAR, signal={"name": "paid", "key": "a"})
    hook.send(1)
    hook.send(2)
    taken, unused = hook.deliveries()
    clock.advance("89d")
    assert api.output(api.start("flow")) == {"got": 1}
    assert ("A run has taken that." in story(api, taken), "No run has taken" in story(api, unused)) == (True, True)
    clock.advance("2d")
    assert "That expired unused." in story(api, unused)


def test_the_migration_finds_the_signal_of_a_stored_delivery_and_extends_it(api):
    connect(api)
    hook = Hook(api, HEAR, signal={"name": "paid", "key": "a"})
    hook.send(1)
    (delivery,) = hook.deliveries()
    signal = api.get(f"/signals/{delivery['signal']}")
    Delivery.objects.of(api.tenant).update(signal_id=None)
    stored = Signal.objects.of(api.tenant)
    stored.update(expires_at=stored.get().created_at + periods.USUAL / 10)
    migration = import_module("connectors.migrations.0004_stored_deliveries")
    connection.cursor().execute(migration.LINK_SIGNALS)
    connection.cursor().execute(migration.EXTEND_SIGNALS, [periods.USUAL])
    assert (hook.deliveries(), api.list("/signals")) == ([delivery], [signal])
