"""Standard Webhooks, with its symmetric `v1` signatures. Stepwell signs what it sends this way too."""

import base64
from collections.abc import Mapping
from datetime import datetime

from connectors.webhook_scheme import Event, Request, WebhookScheme, digest, text_at
from workflows.language.data import Json, JsonObject


class Standard(WebhookScheme):
    name = "standard-webhooks"

    def header_names(self, config: JsonObject) -> tuple[str, ...]:
        return "webhook-id", "webhook-timestamp", "webhook-signature"

    def offered(self, request: Request) -> list[str]:
        return request.required("webhook-signature").split()

    def signed_time(self, request: Request) -> str:
        return request.required("webhook-timestamp")

    def signature(self, request: Request, secret: str) -> str:
        prefix = f"{request.required('webhook-id')}.{self.signed_time(request)}."
        return f"v1,{base64.b64encode(digest(key_of(secret), prefix, request.body)).decode()}"

    def events(self, request: Request, body: Json) -> list[Event]:
        return [Event(text_at(body, "type"), request.required("webhook-id"), request.body)]

    def sign(self, message: str, body: bytes, secrets: Mapping[str, str], now: datetime) -> dict[str, str]:
        """The headers to send. During a rotation both secrets sign, so the receiver may hold either."""
        headers = {"webhook-id": message, "webhook-timestamp": str(int(now.timestamp()))}
        signatures = [self.signature(Request(headers, body), secret) for secret in self.live_secrets(secrets)]
        return headers | {"webhook-signature": " ".join(signatures)}


def key_of(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise ValueError("It must be `whsec_` and then the key in base64.")
    return key


SCHEME = Standard()
