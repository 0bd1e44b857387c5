"""ORM queries and writes for hot paths, compiled once. Django takes longer to build one than PostgreSQL to run it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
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


def among(column: str, values: Given) -> models.Func:
    return models.Func(
        column, values, template="(%(expressions)s))", arg_joiner=" = ANY(", output_field=models.BooleanField()
    )


class Query(Generic[_M]):
    """The queryset may have annotations, and `select_related` to rows that are always there."""

    def __init__(self, build: Callable[[], models.QuerySet[_M]]) -> None:
        self._build = build

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, Any], Any, Any]:
        compiler = self._build().query.get_compiler(DEFAULT_DB_ALIAS)
        text, parameters = compiler.as_sql()
        names = [each.name if isinstance(each, Given) else f"_{place}" for place, each in enumerate(parameters)]
        statement = text.replace("%%", "%%%%") % tuple(f"%({name})s" for name in names)
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        return statement, dict(zip(names, parameters, strict=True)), compiler, converters

    def __call__(self, **given: Any) -> list[_M]:
        statement, fixed, compiler, converters = self._compiled
        found = []
        for row in compiler.apply_converters(database.execute(statement, fixed | given), converters):
            instance = _instance(compiler, compiler.klass_info, row)
            vars(instance).update((name, row[place]) for name, place in compiler.annotation_col_map.items())
            found.append(instance)
        return found


def _instance(compiler: Any, about: dict[str, Any], row: Sequence[Any]) -> Any:
    names = [compiler.select[place][0].target.attname for place in about["select_fields"]]
    instance = about["model"].from_db(DEFAULT_DB_ALIAS, names, [row[place] for place in about["select_fields"]])
    for related in about.get("related_klass_infos", ()):
        related["local_setter"](instance, _instance(compiler, related, row))
    return instance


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
