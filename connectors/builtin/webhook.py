"""Standard Webhooks: events from any sender that follows it, and deliveries to a receiver."""

from connectors.registry import Connector, Sample
from connectors.webhooks import send_tool
from connectors.webhooks.schemes import standard
from connectors.webhooks.shapes import Receiver, StandardSecrets

CONNECTOR = Connector(
    id="webhook",
    provider="Standard Webhooks",
    config=Receiver,
    secrets=StandardSecrets,
    tools={"webhook.send": send_tool.SEND},
    webhook=standard.SCHEME,
    sample=Sample(
        lambda host, port: {"url": f"http://{host}:{port}/hooks"},
        {"signing_secret": "whsec_c2FtcGxlLXNlY3JldC1vZi0yNC1ieXRl"},
        {"webhook.send": None},  # `certify` expects a transient failure to fail the step. Here the delivery retries it.
    ),
)
