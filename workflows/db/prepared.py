"""ORM queries and writes for hot paths, compiled once. Django takes longer to build one than PostgreSQL to run it."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.expressions import DatabaseDefault

from workflows.db import database

_M = TypeVar("_M", bound=models.Model)


class Given(models.Expression):
    """Stands for a value that comes with each use of a `Query`."""

    def __init__(self, name: str, field: "models.Field[Any, Any]") -> None:
        super().__init__(field)
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return f"%s::{self.output_field.cast_db_type(connection)}", [self]


class Query(Generic[_M]):
    """A queryset as a prepared statement. `related` is a chain of foreign keys whose rows are read too, and exist."""

    def __init__(self, rows: models.QuerySet[_M], annotations: Sequence[str] = (), related: Sequence[str] = ()) -> None:
        self._rows, self._annotations, self._related = rows, annotations, related
        self._models: list[Any] = [rows.model]
        for name in related:
            self._models.append(self._models[-1]._meta.get_field(name).related_model)

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, Any]]:
        columns = [
            "__".join([*self._related[:depth], field.attname])
            for depth, model in enumerate(self._models)
            for field in model._meta.concrete_fields
        ]
        text, parameters = self._rows.values_list(*columns, *self._annotations).query.sql_with_params()
        names = [each.name if isinstance(each, Given) else f"_{place}" for place, each in enumerate(parameters)]
        statement = text.replace("%%", "%%%%") % tuple(f"%({name})s" for name in names)
        return statement, dict(zip(names, parameters, strict=True))

    def __call__(self, **given: Any) -> list[_M]:
        statement, fixed = self._compiled
        return [self._instance(iter(row)) for row in database.execute(statement, fixed | given)]

    def _instance(self, values: Iterator[Any]) -> Any:
        chain = [read(model, values) for model in self._models]
        for name, (owner, related) in zip(self._related, pairwise(chain), strict=True):
            setattr(owner, name, related)
        vars(chain[0]).update(zip(self._annotations, values, strict=True))
        return chain[0]


def selected(model: type[models.Model], table: str) -> str:
    """The SQL for all of a model's columns, as `read` takes them."""
    return ", ".join(f'{table}."{field.column}"' for field in model._meta.concrete_fields)


def read(model: Any, values: Iterator[Any]) -> Any:
    """Takes one row's values from the iterator."""
    converted = [
        field.from_db_value(value, None, None) if hasattr(field, "from_db_value") else value
        for field, value in zip(model._meta.concrete_fields, values, strict=False)
    ]
    return model.from_db(DEFAULT_DB_ALIAS, None, converted)


def insert(row: _M) -> _M:
    """Like `save(force_insert=True)`, but it sends no signals, and reads nothing back but the key."""
    meta, values = row._meta, vars(row)
    given = [
        field.name
        for field in meta.concrete_fields
        if not isinstance(values[field.attname], DatabaseDefault) and not (field.primary_key and row.pk is None)
    ]
    ((row.pk,),) = database.execute(_insert(type(row), tuple(given)), _values(row, given))
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def update(row: models.Model, *names: str) -> None:
    """Like `save(update_fields=names)`, but it sends no signals."""
    database.execute(_update(type(row), names), _values(row, names) | {"pk": row.pk})


def as_json(row: models.Model) -> dict[str, Any]:
    """A new row as `insert_from_json` reads it."""
    values = vars(row)
    return {name: f"\\x{v.hex()}" if isinstance(v := values[name], bytes) else v for name in _columns(type(row))}


def insert_from_json(model: type[models.Model], rows: str, source: str) -> str:
    """The SQL that inserts rows from a JSON array. `rows` is that array's column in the table `source`."""
    table, columns = model._meta.db_table, _columns(model)
    return f"""
        INSERT INTO {table} ({", ".join(f'"{name}"' for name in columns)})
        SELECT {", ".join(f"new.{name}" for name in columns)}
        FROM {source}, json_populate_recordset(NULL::{table}, {source}.{rows}) AS new
    """


@cache
def _columns(model: Any) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields if field is not model._meta.auto_field]


@cache
def _insert(model: Any, names: tuple[str, ...]) -> str:
    columns = ", ".join(f'"{model._meta.get_field(name).column}"' for name in names)
    values = ", ".join(f"%({name})s" for name in names)
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({values}) RETURNING {model._meta.pk.column}"


@cache
def _update(model: Any, names: tuple[str, ...]) -> str:
    changes = ", ".join(f'"{model._meta.get_field(name).column}" = %({name})s' for name in names)
    return f"UPDATE {model._meta.db_table} SET {changes} WHERE {model._meta.pk.column} = %(pk)s"


def _values(row: Any, names: Sequence[str]) -> dict[str, Any]:
    link, fields = connections[DEFAULT_DB_ALIAS], map(row._meta.get_field, names)
    return {field.name: field.get_db_prep_save(getattr(row, field.attname), link) for field in fields}
