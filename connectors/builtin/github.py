"""Events from GitHub."""

from connectors.registry import Connector
from connectors.webhooks.schemes import github
from connectors.webhooks.shapes import SigningSecrets

CONNECTOR = Connector(id="github", provider="GitHub", secrets=SigningSecrets, webhook=github.SCHEME)
