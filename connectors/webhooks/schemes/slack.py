"""Slack's Events API signs the time and the body, and wraps each event in an `event_callback`."""

from connectors.webhook_scheme import Event, Request, WebhookScheme, digest, text_at
from workflows.language.data import Json, JsonObject


class Slack(WebhookScheme):
    name = "slack"

    def header_names(self, config: JsonObject) -> tuple[str, ...]:
        return "x-slack-signature", "x-slack-request-timestamp"

    def offered(self, request: Request) -> list[str]:
        return [request.required("X-Slack-Signature")]

    def signed_time(self, request: Request) -> str:
        return request.required("X-Slack-Request-Timestamp")

    def signature(self, request: Request, secret: str) -> str:
        return f"v0={digest(secret, f'v0:{self.signed_time(request)}:', request.body).hex()}"

    def challenge(self, body: Json) -> str | None:
        return text_at(body, "challenge") if text_at(body, "type") == "url_verification" else None

    def events(self, request: Request, body: Json) -> list[Event]:
        return [Event(text_at(body, "event", "type") or text_at(body, "type"), text_at(body, "event_id"), request.body)]


SCHEME = Slack()
