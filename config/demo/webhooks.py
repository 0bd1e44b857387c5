"""The demo's flow that a webhook starts, and the sample that a payment provider would send it."""

import base64
import secrets

from config.demo import examples
from connectors import connections
from connectors.models import Connection, Subscription
from connectors.webhook_scheme import Event
from connectors.webhooks import intake, standard, store
from workflows.db import database
from workflows.errors import Refused
from workflows.language import data
from workflows.models import Workflow
from workflows.publishing import releases, versions

DEFINITION = examples.FOLDER / "dispute.yaml"
_WORKFLOW, _CONNECTION = "dispute", "payments"


def load(tenant: str) -> None:
    """Creates the connection and publishes the workflow, unless they exist."""
    if not Connection.objects.of(tenant).filter(name=_CONNECTION).exists():
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        connections.create(tenant, _CONNECTION, "webhook", {}, {"signing_secret": secret}, None)
    if not Workflow.objects.of(tenant).filter(slug=_WORKFLOW).exists():
        versions.save(tenant, DEFINITION.read_bytes(), "demo")
        releases.publish(tenant, _WORKFLOW, None, "demo")


def sample(tenant: str) -> tuple[str, dict[str, str], bytes]:
    """The path, headers and body of a signed event about a new dispute."""
    ref, now = _ref(tenant), database.now()
    dispute = {"id": f"DP-{secrets.token_hex(3)}", "amount": 149.9, "customer": "Marlpit Cycles"}
    body = data.encode({"type": "dispute.created", "timestamp": data.timestamp_text(now), "data": dispute})
    keys = connections.open_(tenant, _CONNECTION).secrets.model_dump()
    headers = standard.SCHEME.sign(f"msg_{secrets.token_hex(12)}", body, keys, now)
    return f"/hooks/{ref}", {"Content-Type": "application/json", **headers}, body


def receive(tenant: str, event_type: str, dispute: data.JsonObject) -> None:
    """Stores an event as if the provider had sent it with a valid signature."""
    endpoint = store.find(_ref(tenant))
    assert endpoint
    body = data.encode({"type": event_type, "timestamp": data.timestamp_text(endpoint.now), "data": dispute})
    event = Event(type=event_type, id=f"msg_{secrets.token_hex(12)}", payload=body)
    intake.accept(intake.deliveries(endpoint, intake.Content([event])))


def _ref(tenant: str) -> str:
    live = Subscription.objects.of(tenant).filter(workflow=_WORKFLOW, connection=_CONNECTION, active=True).first()
    if live is None:
        raise Refused("no_demo", f"The demo's `{_WORKFLOW}` workflow has no live trigger. Run `stepwell up --demo`.")
    return str(live.ref)
