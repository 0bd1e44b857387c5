from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import BaseModel, ConfigDict, Field

from workflows.language.classes.model_schemas import schema_of
from workflows.language.schemas import Schema


class Tree(BaseModel):
    weight: float = 1
    children: list["Tree"] = []


def test_python_names_are_left_out_and_nested_models_written_in_place():
    class Size(StrEnum):
        SMALL = "small"

    class Line(BaseModel):
        title: str
        size: Size = Size.SMALL

    class Order(BaseModel):
        """An order."""

        model_config = ConfigDict(extra="forbid")
        lines: list[Line]
        due: date = Field(title="Due on")
        note: str | None = None

    size = {"type": "string", "enum": ["small"], "default": "small"}
    line = {"type": "object", "required": ["title"], "properties": {"title": {"type": "string"}, "size": size}}
    schema = schema_of(Order)
    assert list(schema["properties"]) == ["lines", "due", "note"]
    assert schema == {
        "type": "object",
        "description": "An order.",
        "additionalProperties": False,
        "required": ["lines", "due"],
        "properties": {
            "lines": {"type": "array", "items": line},
            "due": {"type": "string", "format": "date", "title": "Due on"},
            "note": {"type": ["string", "null"], "default": None},
        },
    }


def test_only_defaults_that_never_vary_are_kept():
    class Form(BaseModel):
        tags: list[str] = Field(default_factory=list)
        kinds: set[str] = set("qwerty")
        token: UUID = Field(default_factory=uuid4)

    assert Schema(schema_of(Form)).accept({}) == {"tags": [], "kinds": sorted("qwerty")}


def test_a_decimal_is_a_number():
    class Price(BaseModel):
        net: Decimal = Field(Decimal("1.5"), gt=0)

    assert schema_of(Price)["properties"]["net"] == {"type": "number", "exclusiveMinimum": 0, "default": 1.5}


def test_a_tagged_union_names_no_class():
    class Card(BaseModel):
        by: Literal["card"]
        fee: float

    class Cash(BaseModel):
        by: Literal["cash"]

    class Payment(BaseModel):
        way: Annotated[Card | Cash, Field(discriminator="by")]

    schema = schema_of(Payment)
    assert "Card" not in str(schema)
    assert repr(Schema(schema).accept({"way": {"by": "card", "fee": 1}})["way"]["fee"]) == "1.0"


def test_a_recursive_model_keeps_its_references():
    schema = schema_of(Tree)
    assert list(schema["properties"]) == ["weight", "children"]
    assert Schema(schema).accept({"children": [{}]}) == {"weight": 1, "children": [{"weight": 1, "children": []}]}
