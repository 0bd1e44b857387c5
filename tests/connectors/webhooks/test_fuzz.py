"""Seeded changes to signed requests. Each is refused as unverified, unless all that was signed is still as it was."""

import base64
import random
from datetime import UTC, datetime

import pytest

from connectors.builtin import github, hmac, line, slack, stripe, webhook
from connectors.webhook_scheme import Request, Unverified
from tests.connectors.webhooks.helpers import mac

NOW, AT, BODY = datetime.fromtimestamp(1_900_000_000, UTC), "1900000000", b'{"id": "a", "type": "b", "events": [{}]}'
SIGNS = [*" ,=.\t\0\xff\xb2\x85-+09aF", "v1", "t=", "v1=", "sha256=", "9" * 5_000]
SIGNED = {  # the signature, and the headers, in which it stands for `{}`
    github: (mac("hush", BODY).hex(), {"x-hub-signature-256": "sha256={}"}),
    line: (base64.b64encode(mac("hush", BODY)).decode(), {"x-line-signature": "{}"}),
    stripe: (mac("hush", f"{AT}.".encode() + BODY).hex(), {"stripe-signature": f"t={AT},v1={{}}"}),
    slack: (
        mac("hush", f"v0:{AT}:".encode() + BODY).hex(),
        {"x-slack-signature": "v0={}", "x-slack-request-timestamp": AT},
    ),
    webhook: (
        base64.b64encode(mac("hush", f"msg.{AT}.".encode() + BODY)).decode(),
        {"webhook-signature": "v1,{}", "webhook-id": "msg", "webhook-timestamp": AT},
    ),
    hmac: (mac("hush", f"{AT}.".encode() + BODY).hex(), {"x-signature": "{}", "x-time": AT}),
}


def mangled(chance, text):
    at = chance.randint(0, len(text))
    return text[:at] + "".join(chance.choices(SIGNS, k=chance.randint(0, 2))) + text[at + chance.choice([0, 1, 99]) :]


@pytest.mark.parametrize("module", SIGNED, ids=lambda module: module.CONNECTOR.webhook.name)
def test_a_mangled_request_verifies_only_if_what_was_signed_is_intact(module):
    scheme, chance, (signature, forms) = module.CONNECTOR.webhook, random.Random(0), SIGNED[module]
    secrets = {scheme.secret: "whsec_aHVzaA==" if module is webhook else "hush"}
    config = {"timestamp_header": "X-Time"} if module is hmac else {}
    good = {name: form.format(signature) for name, form in forms.items()}
    scheme.verify(Request(good, BODY, config), secrets, NOW)
    refused = 0
    for _ in range(1_000):
        name = chance.choice([*good, None])
        headers = good | {name: mangled(chance, good[name])} if name else good
        body = BODY if name else mangled(chance, BODY.decode()).encode("latin-1")
        try:
            scheme.verify(Request(headers, body, config), secrets, NOW)
        except Unverified:
            refused += 1
        else:
            sent = " ".join(headers.values()).lower()
            assert body == BODY
            assert all(part.lower() in sent for part in (signature, AT, "msg") if part in " ".join(good.values()))
    assert refused > 600


@pytest.mark.parametrize("module", SIGNED, ids=lambda module: module.CONNECTOR.webhook.name)
def test_a_signed_body_of_any_shape_gives_events_named_by_text(module):
    chance = random.Random(0)
    keys = ["id", "type", "action", "event", "events", "event_id", "challenge", "destination", "webhookEventId"]

    def value(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice([None, True, 7, 1.5, "", "url_verification", [], {}])
        return (
            [value(depth - 1)] if chance.random() < 0.3 else {key: value(depth - 1) for key in chance.sample(keys, 3)}
        )

    for body in (value(3) for _ in range(300)):
        events = module.CONNECTOR.webhook.events(Request({"webhook-id": "msg"}, BODY), body)
        assert all(isinstance(event.type + event.id, str) and event.payload for event in events)
        assert isinstance(module.CONNECTOR.webhook.challenge(body), str | None)
