"""What a connector is, and which ones are installed."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from connectors import builtin
from connectors.webhooks.scheme import WebhookScheme
from workflows.language.model import Retry
from workflows.tools import Context, Tool, register

if TYPE_CHECKING:
    from connectors.connections import Opened

Status = Literal["draft", "active", "deprecated", "retired"]


class Shape(BaseModel):
    """The base of a connector's config and secrets, and of its tools' inputs. A field's docstring is its help text."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class RateLimit(Shape):
    per_second: float | None = Field(None, gt=0, le=1_000_000)
    concurrency: int | None = Field(None, ge=1, le=10_000)


@dataclass(frozen=True, kw_only=True)
class Connector:
    id: str
    version: int = 1
    provider: str
    config: type[Shape] = Shape
    secrets: type[Shape] = Shape  # every field is text
    tools: Mapping[str, Tool] = field(default_factory=dict)
    retry: Retry | None = None  # overrides the engine's defaults, and a step overrides it
    rate_limit: RateLimit | None = None  # for a connection that has none of its own
    status: Status = "active"
    test: Callable[["Opened[Any, Any]", Context], str] | None = None  # says what it found, or raises ToolError
    webhook: WebhookScheme | None = None


@cache
def installed() -> dict[str, Connector]:
    modules = (f"{builtin.__name__}.{module.name}" for module in pkgutil.iter_modules(builtin.__path__))
    found: list[Connector] = [importlib.import_module(module).CONNECTOR for module in modules]
    return {connector.id: connector for connector in found}


def get(connector: str) -> Connector | None:
    return installed().get(connector)


def install() -> None:
    """Called once, when Django starts."""
    from connectors import connections
    from workflows.publishing import catalog

    for connector in installed().values():
        for name, tool in connector.tools.items():
            register(name, tool)
    catalog.connection_sources.append(connections.names)
