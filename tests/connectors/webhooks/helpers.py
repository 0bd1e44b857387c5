"""Senders and receivers. The signing here shares no code with the product's."""

import base64
import hmac
import json
import uuid
from urllib.parse import urlsplit

from django.test import Client

from tests.support.bus import work

WHSEC = "whsec_" + base64.b64encode(b"0123456789abcdef01234567").decode()
QUICK = "id: quick\nsteps: [{id: done, kind: end, output: {total: 5}}]"


def mac(secret, content, algorithm="sha256"):
    return hmac.digest(secret.encode(), content, algorithm)


def github_headers(body, secret="hush", delivery=None, event="issues"):
    signature = f"sha256={mac(secret, body).hex()}"
    return {
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery or str(uuid.uuid4()),
        "X-Hub-Signature-256": signature,
    }


def connect(api, connector="github", config=None, name="source", **secrets):
    body = {"name": name, "connector": connector, "config": config or {}}
    return api.post("/connections", body | {"secrets": secrets or {"signing_secret": "hush"}})


class Hook:
    """A published workflow's event trigger, on the connection `source`."""

    def __init__(self, api, steps="[{id: done, kind: end, output: '${ input }'}]", workflow="flow", **trigger):
        self.api = api
        listed = json.dumps([{"id": "on", "kind": "event", "connection": "source", **trigger}])
        api.publish(f"id: {workflow}\ntriggers: {listed}\nsteps: {steps}")
        work()
        (self.subscription,) = api.list(f"/subscriptions?workflow={workflow}")
        self.path = urlsplit(self.subscription["url"]).path

    def post(self, body, headers):
        return Client(enforce_csrf_checks=True).post(self.path, body, "application/json", headers=headers)

    def send(self, body, **signing):
        """As GitHub does. Gives the status."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.post(body, github_headers(body, **signing)).status_code

    def deliveries(self):
        """Oldest first, once the workers have done their part."""
        work()
        return self.api.list(f"/deliveries?subscription={self.subscription['id']}")[::-1]


def subscribe(api, *events, name="erp", **secrets):
    """The receiver is at `/NAME` of the test's service."""
    connect(api, "webhook", {"url": f"{api.service.url}/{name}"}, name, signing_secret=WHSEC, **secrets)
    return api.post("/subscriptions", {"connection": name, "events": events, "direction": "outbound"})


def statuses(api, query=""):
    work()
    return [each["status"] for each in api.list(f"/deliveries?{query}")][::-1]
