"""Events from Stripe."""

from connectors.registry import Connector
from connectors.webhooks.schemes import stripe
from connectors.webhooks.shapes import SigningSecrets

CONNECTOR = Connector(id="stripe", provider="Stripe", secrets=SigningSecrets, webhook=stripe.SCHEME)
