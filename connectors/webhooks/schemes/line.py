"""LINE signs the body alone. One request holds any number of events, and none if it only tests the address."""

import base64

from connectors.webhook_scheme import Event, Request, WebhookScheme, digest, text_at
from workflows.language import data
from workflows.language.data import Json, JsonObject


class Line(WebhookScheme):
    name = "line"
    secret = "channel_secret"

    def header_names(self, config: JsonObject) -> tuple[str, ...]:
        return ("x-line-signature",)

    def offered(self, request: Request) -> list[str]:
        return [request.required("X-Line-Signature")]

    def signature(self, request: Request, secret: str) -> str:
        return base64.b64encode(digest(secret, "", request.body)).decode()

    def events(self, request: Request, body: Json) -> list[Event]:
        """Each event gets the request's `destination`, which names the official account."""
        listed = body.get("events") if isinstance(body, dict) else None
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            return [Event("", "", request.body)]
        account = {"destination": text_at(body, "destination")}
        return [
            Event(text_at(each, "type"), text_at(each, "webhookEventId"), data.encode(account | each))
            for each in listed
        ]


SCHEME = Line()
