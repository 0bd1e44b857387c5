from contextlib import closing

import kombu
import pytest

from tests.bus.test_claims import schedule
from tests.support.waiting import eventually
from workflows import bus
from workflows.bus import dispatch, transport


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
