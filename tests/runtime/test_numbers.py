"""A number is exact through each door, or is refused with its path."""

from decimal import Decimal

import pytest

from tests.connectors.webhooks.helpers import Hook, connect
from tests.support.service import Answer
from workflows import sdk
from workflows.models import WorkflowVersion
from workflows.queries import spreadsheet
from workflows.runtime import releases
from workflows.templatetags.portal import pretty
from workflows.testing import Sandbox

LONG = "0.1234567890123456789"
WAIT = "id: w\nsteps: [{id: a, kind: signal, signal: s, set: {sum: '${ input.a + result.b }'}}]"
CALL = """
id: w
steps:
  - id: a
    kind: call
    tool: http.request
    input: {method: POST, url: 'SERVICE/pay/${ input.a }', query: {a: '${ input.a }'}, form: {a: '${ input.a * 3 }'}}
"""


def test_the_api_refuses_a_long_number(api):
    api.publish(WAIT)
    reply = api.send("POST", "/runs", f'{{"workflow": "w", "input": {{"a": [{LONG}]}}}}'.encode())
    assert (reply.status_code, reply.json()["errors"][0]["path"], api.list("/runs")) == (400, "input.a[0]", [])


def test_the_sdk_takes_decimals_and_refuses_long_ones(api):
    api.publish(WAIT)
    run = sdk.start("w", {"a": Decimal("0.10")}, tenant=api.tenant)
    with pytest.raises(sdk.Invalid, match=r"payload\.b: The number has too many digits"):
        sdk.signal(run.id, "s", {"b": Decimal(LONG)})
    sdk.signal(run.id, "s", {"b": Decimal("0.2")})
    assert api.output(run.id) == {"sum": 0.3}


def test_the_test_kit_takes_decimals_and_refuses_long_ones():
    box = Sandbox(WAIT)
    with pytest.raises(sdk.Invalid, match=r"input\.a: The number has too many digits"):
        box.start("w", {"a": Decimal(LONG)})
    run = box.start("w", {"a": Decimal("0.1")})
    run.signal("s", {"b": Decimal("0.2")})
    assert run.output == {"sum": 0.3}


def test_a_service_is_sent_plain_digits_and_its_long_number_is_not_rounded(api, service):
    service.answer("/pay/0.0000001", Answer(body=f'{{"fee": {LONG}}}'.encode()))
    error = api.incident(api.run(CALL, a=1e-7))["error"]
    (request,) = service.received
    assert (request.target, request.body) == ("/pay/0.0000001?a=0.0000001", b"a=0.0000003")
    assert "fee: The number has too many digits" in str(error)


def test_a_webhooks_long_number_fails_its_delivery(api):
    connect(api)
    hook = Hook(api)
    hook.send(f'{{"fee": {LONG}}}'.encode())
    (delivery,) = hook.deliveries()
    assert (delivery["status"], api.list("/runs")) == ("failed", [])
    assert "fee: The number has too many digits" in delivery["error"]["message"]


@pytest.mark.parametrize(("stored_as", "half"), [(1, 3), (2, 3.5)])
def test_a_trigger_divides_as_its_version_does(api, stored_as, half):
    connect(api)
    hook = Hook(api, input={"half": "${ event.payload.n / 2 }"})
    version = WorkflowVersion.objects.of(api.tenant).get()
    version.definition["format"] = stored_as
    version.save()
    releases.graph.cache_clear()
    hook.send({"n": 7})
    assert api.output(hook.deliveries()[0]["run"]) == {"half": half}


def test_pages_and_spreadsheets_have_no_exponent():
    assert "0.0000001" in pretty({"a": 1e-7})
    sheet = spreadsheet.response("it", ["a", "b"], [[[-1e-7, [1e-7]]]])
    assert b"".join(sheet).decode().splitlines()[1] == '-0.0000001,"[0.0000001]"'
