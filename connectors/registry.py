"""What a connector is, and which ones are installed."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any, Literal

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field

from connectors import builtin
from connectors.webhooks.scheme import WebhookScheme
from workflows.language.data import Json, JsonObject
from workflows.language.model import Retry
from workflows.tools import Context, Tool, register

if TYPE_CHECKING:
    from connectors.connections import Opened

ENTRY_POINTS = "stepwell.connectors"

Status = Literal["draft", "active", "deprecated", "retired"]


class Shape(BaseModel):
    """The base of a connector's config and secrets, and of its tools' inputs. A field's docstring is its help text."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True, hide_input_in_errors=True)


class RateLimit(Shape):
    per_second: float | None = Field(None, ge=0.00001, le=1_000_000)
    concurrency: int | None = Field(None, ge=1, le=10_000)


@dataclass(frozen=True)
class Sample:
    """What `certify` needs in order to call the tools."""

    config: Callable[[str, int], JsonObject]  # for a service at this host and port
    secrets: Mapping[str, str]
    inputs: Mapping[str, Json]  # a good one for each tool, or None for a tool that opens no socket


@dataclass(frozen=True, kw_only=True)
class Connector:
    id: str
    version: int = 1
    provider: str
    config: type[Shape] = Shape
    secrets: type[Shape] = Shape  # every field is text
    check: Callable[[Any, Any], None] | None = None  # of config and secrets together, on saving. Raises `Invalid`.
    tools: Mapping[str, Tool] = field(default_factory=dict)
    retry: Retry | None = None  # overrides the engine's defaults, and a step overrides it
    rate_limit: RateLimit | None = None  # for a connection that has none of its own
    status: Status = "active"
    test: Callable[["Opened[Any, Any]", Context], str] | None = None  # says what it found, or raises ToolError
    webhook: WebhookScheme | None = None
    sample: Sample | None = None
    adapter: str = ""  # its module, and
    release: str = ""  # its package and version, both of which the registry fills in

    @property
    def retry_profile(self) -> JsonObject:
        return self.retry.model_dump(exclude_none=True) if self.retry else {}


@cache
def installed() -> dict[str, Connector]:
    found: dict[str, Connector] = {}
    for connector in (*_built_in(), *_from_packages()):
        if (first := found.setdefault(connector.id, connector)) is not connector:
            places = f"in {first.adapter} and in {connector.adapter}"
            raise ImproperlyConfigured(f"The connector `{connector.id}` is defined twice: {places}.")
    return found


def _built_in() -> Iterator[Connector]:
    release = f"stepwell {metadata.version('stepwell')}"
    for module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}."):
        yield replace(importlib.import_module(module.name).CONNECTOR, adapter=module.name, release=release)


def _from_packages() -> Iterator[Connector]:
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        release = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
        try:
            connector = entry.load()
        except Exception as error:
            raise ImproperlyConfigured(f"The connector `{entry.name}` of {release} cannot load: {error!r}") from error
        if not isinstance(connector, Connector):
            raise ImproperlyConfigured(f"The entry point `{entry.value}` of {release} must name a `Connector`.")
        yield replace(connector, adapter=entry.module, release=release)


def get(connector: str) -> Connector | None:
    return installed().get(connector)


def install() -> None:
    """Called once, when Django starts."""
    from django.db.models.signals import post_migrate

    from connectors import connections, descriptors, signals, throttle
    from workflows.calls import connection_limits
    from workflows.publishing import catalog

    register("signal.send", signals.SEND)
    for connector in installed().values():
        for name, tool in connector.tools.items():
            register(name, replace(tool, retry=connector.retry_profile))
    catalog.connection_sources.append(connections.connectors)
    connection_limits.install(throttle)
    post_migrate.connect(descriptors.after_migrate)
