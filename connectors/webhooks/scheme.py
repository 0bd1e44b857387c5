"""How a provider signs and shapes its webhooks."""

from typing import Protocol


class WebhookScheme(Protocol):
    pass
