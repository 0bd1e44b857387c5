"""From the Python values in a class to the JSON of a definition."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import timedelta
from decimal import Decimal
from enum import Enum

from pydantic import BaseModel, PydanticUserError

from workflows.language import data, limits, python_data
from workflows.language.classes.agents import AgentProfile, AgentTool
from workflows.language.classes.model_schemas import schema_of
from workflows.language.classes.origins import Written
from workflows.language.classes.steps import Approval
from workflows.language.classes.triggers import Trigger
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem
from workflows.language.schema_parts import SCHEMA_FIELDS


def arguments(written: Written) -> JsonObject:
    given = {field.name: getattr(written, field.name) for field in fields(written) if field.init}
    return {name: value for name, value in given.items() if value is not None}


def to_json(value: object, path: Path, problems: list[Problem]) -> Json:
    """Converts a value to JSON. A member that cannot be converted is left out, and added to `problems`."""
    if isinstance(value, Approval | AgentProfile | AgentTool):
        value = arguments(value)
    if isinstance(value, Trigger):
        value = {"kind": value.KIND, **arguments(value)}
    if isinstance(value, type):
        return _class(value, path, problems)
    if not isinstance(value, Mapping | list | tuple):
        return _leaf(value, path)
    if len(path) >= limits.JSON_DEPTH.value:
        raise Invalid(Problem("schema", f"The definition is nested deeper than {limits.JSON_DEPTH}.", path))
    members = {}
    for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
        try:
            name = _key(key, path) if isinstance(value, Mapping) else key
            members[name] = to_json(member, (*path, name), problems)
        except Invalid as misfit:
            problems += misfit.problems
    return members if isinstance(value, Mapping) else list(members.values())


def _key(key: object, path: Path) -> str:
    if not isinstance(name := _leaf(key, path), str):
        raise Invalid(Problem("schema", f"The key {key!r} is not text.", path))
    return name


def _leaf(value: object, path: Path) -> Json:
    value = value.value if isinstance(value, Enum) else value
    value = python_data.number(value) if isinstance(value, Decimal) else value
    if fault := data.scalar_fault(value):
        hint = ' Write a duration as text, like "3d".' if isinstance(value, timedelta) else ""
        raise Invalid(Problem("schema", fault + hint, path))
    return value


def _class(cls: type, path: Path, problems: list[Problem]) -> Json:
    if path[-1] == "workflow" and isinstance(name := getattr(cls, "id", None), str):
        return name
    if not (issubclass(cls, BaseModel) and (path[-1] in SCHEMA_FIELDS or path[-2:-1] == ("outcome_forms",))):
        message = f"The class `{cls.__name__}` cannot stand here."
        hint = " A model goes in `input_schema`, `output_schema` or a form." if issubclass(cls, BaseModel) else ""
        raise Invalid(Problem("schema", message + hint, path))

    def refuse(rule: str) -> None:
        message = (
            f"`{cls.__name__}` has {rule}, which would never run: a definition keeps only the model's JSON Schema. "
            "State the rule with `Field(...)` or a condition, or annotate a tool's input with the model."
        )
        problems.append(Problem("unchecked_rule", message, path))

    try:
        schema = schema_of(cls, refuse)
    except PydanticUserError as error:
        raise Invalid(Problem("schema", f"`{cls.__name__}` has no JSON Schema: {error.message}", path)) from None
    data.check(schema, path, len(path))
    return schema
