"""The `stripe` connector, which receives events. One header holds the time and the signatures: `t=...,v1=...`."""

from connectors.http.shapes import SigningSecrets
from connectors.registry import Connector
from connectors.webhook_scheme import Event, Request, WebhookScheme, digest, text_at
from workflows.language.data import Json, JsonObject


class Scheme(WebhookScheme):
    name = "stripe"

    def header_names(self, config: JsonObject) -> tuple[str, ...]:
        return ("stripe-signature",)

    def offered(self, request: Request) -> list[str]:
        return _values(request, "v1")

    def signed_time(self, request: Request) -> str:
        return next(iter(_values(request, "t")), "")

    def signature(self, request: Request, secret: str) -> str:
        return digest(secret, f"{self.signed_time(request)}.", request.body).hex()

    def events(self, request: Request, body: Json) -> list[Event]:
        return [Event(text_at(body, "type"), text_at(body, "id"), request.body)]


def _values(request: Request, label: str) -> list[str]:
    pairs = (item.strip().partition("=") for item in request.required("Stripe-Signature").split(","))
    return [value for name, _, value in pairs if name == label]


CONNECTOR = Connector(id="stripe", provider="Stripe", secrets=SigningSecrets, webhook=Scheme())
