"""Events from any sender that signs with an HMAC."""

from connectors.registry import Connector
from connectors.webhooks.schemes import configurable
from connectors.webhooks.shapes import SigningSecrets

CONNECTOR = Connector(
    id="hmac",
    provider="Any sender that signs with an HMAC",
    config=configurable.Config,
    secrets=SigningSecrets,
    webhook=configurable.SCHEME,
)
