"""Creating and changing connections."""

from collections.abc import Iterable, Iterator

from django.db import transaction
from pydantic import BaseModel, ValidationError

from connectors import http, secrets
from connectors.models import Connection
from workflows import database
from workflows.access import audit
from workflows.errors import Invalid, Refused, invalid
from workflows.language.data import JsonObject
from workflows.language.problems import Problem

CONNECTORS: dict[str, tuple[type[BaseModel], type[BaseModel]]] = {"http": (http.Config, http.Secrets)}


def names(tenant: str) -> Iterable[str]:
    return Connection.objects.of(tenant).values_list("name", flat=True)


@transaction.atomic
def create(
    tenant: str, name: str, connector: str, config: JsonObject, given: JsonObject, actor: str | None
) -> Connection:
    if connector not in CONNECTORS:
        raise invalid("connector", f"There is no connector `{connector}`. There are: {', '.join(CONNECTORS)}.")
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
    config_shape, secrets_shape = CONNECTORS[connector]
    if problems := [*_problems(config_shape, config, "config"), *_problems(secrets_shape, kept, "secrets")]:
        raise Invalid(*problems)
    return {"config": config, "sealed_secrets": secrets.seal(kept), "secret_names": sorted(kept)}


def _problems(shape: type[BaseModel], value: JsonObject, field: str) -> Iterator[Problem]:
    try:
        shape.model_validate(value)
    except ValidationError as error:
        for details in error.errors(include_input=False):  # the input may be a secret
            yield Problem(details["type"], details["msg"].removeprefix("Value error, "), (field, *details["loc"]))
