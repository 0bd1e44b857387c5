"""The config and secrets of the connectors that do nothing but webhooks."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from connectors.http.shapes import Text, parse
from connectors.registry import Shape
from connectors.webhooks.schemes import standard


class SigningSecrets(Shape):
    signing_secret: Text
    """The secret that signs each request."""
    previous_signing_secret: Text | None = None
    """The one before, while a rotation is under way."""


class StandardSecrets(SigningSecrets):
    @field_validator("signing_secret", "previous_signing_secret")
    @classmethod
    def _holds_a_key(cls, secret: str | None) -> str | None:
        if secret is not None:
            standard.key_of(secret)
        return secret


class Receiver(Shape):
    url: Annotated[str, AfterValidator(lambda url: parse(url).url)] | None = Field(None, title="URL")
    """Where deliveries go. Leave it out if the connection only receives."""
