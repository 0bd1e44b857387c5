"""Creating and changing connections."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from django.db import connection as pooled
from django.db import transaction
from pydantic import BaseModel, ValidationError

from connectors import registry, secrets
from connectors.models import Connection
from workflows import database
from workflows.access import audit
from workflows.errors import Invalid, Refused, invalid
from workflows.language.data import JsonObject
from workflows.language.problems import Problem
from workflows.tools import ToolError

C = TypeVar("C", bound=registry.Shape)
S = TypeVar("S", bound=registry.Shape)


@dataclass(frozen=True)
class Opened(Generic[C, S]):
    """A connection, ready for use."""

    row: Connection
    connector: registry.Connector
    config: C
    secrets: S = field(repr=False)
    hidden: list[str] = field(repr=False)  # what `secrets.redact` must take out of whatever the service says


def open_(tenant: str, name: str | None, connector: str | None = None) -> Opened[Any, Any]:
    """For a tool. It gives the database connection back to the pool, for as long as the call takes."""
    found = Connection.objects.of(tenant).filter(name=name).first()
    if not pooled.in_atomic_block:
        pooled.close()
    if found is None or connector not in (None, found.connector):
        kind = f"`{connector}` connection" if connector else "connection"
        raise ToolError("tool_error", f"There is no {kind} named `{name}`. Create it, then retry.")
    return opened(found)


def opened(row: Connection) -> Opened[Any, Any]:
    if (connector := registry.get(row.connector)) is None:
        raise ToolError("tool_error", f"The connector `{row.connector}` is not installed.")
    plain = secrets.unseal(row.sealed_secrets)
    config = connector.config.model_validate(row.config)
    return Opened(row, connector, config, connector.secrets.model_validate(plain), list(plain.values()))


def names(tenant: str) -> Iterable[str]:
    return Connection.objects.of(tenant).values_list("name", flat=True)


@transaction.atomic
def create(
    tenant: str, name: str, connector: str, config: JsonObject, given: JsonObject, actor: str | None
) -> Connection:
    if connector not in registry.installed():
        raise invalid(
            "connector", f"There is no connector `{connector}`. There are: {', '.join(registry.installed())}."
        )
    fields = _checked(connector, config, given)
    connection, created = Connection.objects.get_or_create(
        tenant_id=tenant, name=name, defaults={"connector": connector, **fields}
    )
    if not created:
        raise Refused("connection_exists", f"The connection `{name}` already exists.")
    audit.record(tenant, actor, "connection.created", f"connection {name}", secrets=connection.secret_names)
    return connection


@transaction.atomic
def change(connection: Connection, config: JsonObject | None, given: JsonObject, actor: str | None) -> Connection:
    """`config` replaces the old one. A secret that is not given stays, and one that is null goes."""
    connection = Connection.objects.of(connection.tenant_id).select_for_update().get(pk=connection.pk)
    merged = secrets.unseal(connection.sealed_secrets) | given
    for name, value in _checked(connection.connector, connection.config if config is None else config, merged).items():
        setattr(connection, name, value)
    connection.updated_at = database.now()
    connection.save()
    audit.record(
        connection.tenant_id, actor, "connection.changed", f"connection {connection.name}", secrets=sorted(given)
    )
    return connection


def _checked(connector: str, config: JsonObject, given: JsonObject) -> JsonObject:
    kept = {name: value for name, value in given.items() if value is not None}
    shapes = registry.installed()[connector]
    if problems := [*_problems(shapes.config, config, "config"), *_problems(shapes.secrets, kept, "secrets")]:
        raise Invalid(*problems)
    return {"config": config, "sealed_secrets": secrets.seal(kept), "secret_names": sorted(kept)}


def _problems(shape: type[BaseModel], value: JsonObject, part: str) -> Iterator[Problem]:
    try:
        shape.model_validate(value)
    except ValidationError as error:
        for details in error.errors(include_input=False):  # the input may be a secret
            yield Problem(details["type"], details["msg"].removeprefix("Value error, "), (part, *details["loc"]))
