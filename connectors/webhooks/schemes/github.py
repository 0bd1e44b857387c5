"""GitHub signs the body alone. The event's type and id are in headers."""

from connectors.webhook_scheme import Event, Request, WebhookScheme, digest, text_at
from workflows.language.data import Json, JsonObject


class GitHub(WebhookScheme):
    name = "github"

    def header_names(self, config: JsonObject) -> tuple[str, ...]:
        return "x-hub-signature-256", "x-github-event", "x-github-delivery"

    def offered(self, request: Request) -> list[str]:
        return [request.required("X-Hub-Signature-256")]

    def signature(self, request: Request, secret: str) -> str:
        return f"sha256={digest(secret, '', request.body).hex()}"

    def events(self, request: Request, body: Json) -> list[Event]:
        kind = ".".join(filter(None, (request.headers.get("x-github-event"), text_at(body, "action"))))
        return [Event(kind, request.headers.get("x-github-delivery", ""), request.body)]


SCHEME = GitHub()
