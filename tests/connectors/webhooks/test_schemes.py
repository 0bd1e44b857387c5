import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from connectors.builtin import github, line, slack, webhook
from connectors.webhook_scheme import Request, Unverified
from tests.connectors.webhooks.helpers import WHSEC, Hook, connect, github_headers, mac

SLACK_BODY = (
    b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar"
    b"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com"
    b"%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
    b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
)
VECTORS = [  # as each sender publishes it: the scheme, secret, time, body and headers
    (
        *(github.CONNECTOR.webhook, "It's a Secret to Everybody", 0, b"Hello, World!"),
        {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
    ),
    (
        *(line.CONNECTOR.webhook, "8c570fa6dd201bb328f1c1eac23a96d8", 0),
        b'{"destination":"U8e742f61d673b39c7fff3cecb7536ef0","events":[]}',
        {"x-line-signature": "GhRKmvmHys4Pi8DxkF4+EayaH0OqtJtaZxgTD9fMDLs="},
    ),
    (
        *(slack.CONNECTOR.webhook, "8f742231b10e8888abcd99yyyzzz85a5", 1531420618, SLACK_BODY),
        {
            "x-slack-request-timestamp": "1531420618",
            "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
        },
    ),
    (
        *(webhook.CONNECTOR.webhook, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1614265330, b'{"test": 2432232314}'),
        {
            "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "webhook-timestamp": "1614265330",
            "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        },
    ),
]


@pytest.mark.parametrize(("scheme", "secret", "at", "body", "headers"), VECTORS, ids=[v[0].name for v in VECTORS])
def test_the_published_vector_verifies_and_one_more_byte_does_not(scheme, secret, at, body, headers):
    now = datetime.fromtimestamp(at, UTC)
    scheme.verify(Request(headers, body), {scheme.secret: secret}, now)
    with pytest.raises(Unverified, match="does not fit"):
        scheme.verify(Request(headers, body + b" "), {scheme.secret: secret}, now)


def b64(raw):
    return base64.b64encode(raw).decode()


def _stripe(body, secret, at):
    return {"Stripe-Signature": f"t={at},v1={'0' * 64},v1={mac(secret, b'%d.' % at + body).hex()},v0=test"}


def _standard(body, secret, at):
    signature = Webhook(secret).sign("e1", datetime.fromtimestamp(at, UTC), body.decode())
    return {"webhook-id": "e1", "webhook-timestamp": str(at), "webhook-signature": f"v1a,other {signature}"}


def _slack(body, secret, at):
    return {"X-Slack-Request-Timestamp": str(at), "X-Slack-Signature": f"v0={mac(secret, b'v0:%d:' % at + body).hex()}"}


def _line(body, secret, at=None):
    return {"X-Line-Signature": b64(mac(secret, body))}


def _own(body, secret, at):
    return {"X-Sig": f"s={b64(mac(secret, b'%d.' % at + body, 'sha512'))}", "X-At": str(at), "X-Topic": "a.b"}


OWN = {"signature_header": "X-Sig", "signature_prefix": "s=", "algorithm": "sha512", "encoding": "base64"}
OWN |= {"timestamp_header": "X-At", "type_header": "X-Topic"}
SENDERS = {  # how it signs, an event `e1` of type `a.b`, and whether it signs the time
    "github": (lambda body, secret, at: github_headers(body, secret, "e1", "a"), {"action": "b"}, False),
    "stripe": (_stripe, {"id": "e1", "type": "a.b"}, True),
    "webhook": (_standard, {"type": "a.b"}, True),
    "slack": (_slack, {"type": "event_callback", "event_id": "e1", "event": {"type": "a.b"}}, True),
    "line": (_line, {"events": [{"type": "a.b", "webhookEventId": "e1"}]}, False),
    "hmac": (_own, {"id": "e1"}, True),
}
OLD, WRONG = f"whsec_{b64(b'o' * 24)}", f"whsec_{b64(b'w' * 24)}"


def hook_for(api, connector, **trigger):
    name = "channel_secret" if connector == "line" else "signing_secret"
    connect(api, connector, OWN if connector == "hmac" else {}, **{name: WHSEC, f"previous_{name}": OLD})
    return Hook(api, **trigger)


@pytest.mark.parametrize("connector", SENDERS)
def test_a_scheme_takes_raw_bytes_under_either_secret_within_its_window(api, clock, connector):
    sign, event, timed = SENDERS[connector]
    hook = hook_for(api, connector, events=["a.*"], input={"seen": "${ event.type } ${ event.id }"})
    body = b" \r\n" + json.dumps(event | {"name": "Zoë"}, indent=3, ensure_ascii=False).encode() + b"\t\n"

    def send(secret, minutes=0):
        return hook.post(
            body, sign(body, secret, int((clock.now() + timedelta(minutes=minutes)).timestamp()))
        ).status_code

    garbled = dict.fromkeys(sign(body, WHSEC, 0), "é, =")
    assert [send(WRONG), hook.post(body, {}).status_code, hook.post(body, garbled).status_code] == [401] * 3
    assert [send(OLD, -4), send(WHSEC, 4), send(WRONG)] == [202, 200, 401]
    assert [send(WHSEC, -6), send(WHSEC, 6)] == [401 if timed else 200] * 2
    (processed,) = [each for each in hook.deliveries() if each["status"] != "rejected"]
    assert api.output(processed["run"]) == {"seen": "a.b e1"}


def test_each_event_of_a_line_request_is_a_delivery_of_its_own(api):
    hook = hook_for(api, "line")

    def send(*ids):
        events = [{"type": "message", "webhookEventId": each} for each in ids]
        body = json.dumps({"destination": "U1", "events": events}).encode()
        return hook.post(body, _line(body, WHSEC)).status_code

    assert [send(), send("a", "b", "c"), send("b", "d"), send("d", "a")] == [200, 202, 202, 200]
    outputs = [api.output(each["run"]) for each in hook.deliveries()]
    assert outputs == [{"destination": "U1", "type": "message", "webhookEventId": each} for each in "abcd"]


def test_slacks_challenge_is_answered_only_if_it_is_signed(api, clock):
    hook, body = hook_for(api, "slack"), b'{"type": "url_verification", "challenge": "c-1"}'
    good, bad = (hook.post(body, _slack(body, secret, int(clock.now().timestamp()))) for secret in (WHSEC, WRONG))
    assert (good.status_code, good.json(), bad.status_code) == (200, {"challenge": "c-1"}, 401)
    assert [each["status"] for each in hook.deliveries()] == ["rejected"]


def test_an_event_without_an_id_is_known_by_its_bytes(api):
    connect(api, "hmac")
    hook = Hook(api)
    bodies = [b'{"n": 1}', b'{"n": 2}', b'{"n": 1}']
    sent = [hook.post(body, {"X-Signature": mac("hush", body).hex().upper()}).status_code for body in bodies]
    assert sent == [202, 202, 200]


@pytest.mark.parametrize("secrets", [{}, {"signing_secret": ""}, {"signing_secret": "whsec_not base64"}])
def test_a_secret_that_cannot_sign_is_refused_and_not_quoted(api, secrets):
    reply = api.send("POST", "/connections", {"name": "x", "connector": "webhook", "secrets": secrets})
    assert (reply.status_code, reply.json()["errors"][0]["path"]) == (400, "secrets.signing_secret")
    assert "not base64" not in reply.text
