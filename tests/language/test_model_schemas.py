from datetime import date
from decimal import Decimal
from enum import StrEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from annotated_types import Predicate
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    PastDate,
    PlainValidator,
    create_model,
    field_validator,
    model_validator,
)

from workflows.language.classes.model_schemas import schema_of
from workflows.language.schemas import Schema
from workflows.sdk import End, Invalid, Workflow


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


class _ByField(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def known(cls, name):
        return name


class _ByModel(BaseModel):
    @model_validator(mode="after")
    def whole(self):
        return self


class _AfterInit(BaseModel):
    def model_post_init(self, context):
        raise ValueError


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (_ByField, "the validator `_ByField.known`"),
        (list[_ByModel] | None, "the validator `_ByModel.whole`"),
        (_AfterInit, "`_AfterInit.model_post_init`"),
        (dict[str, Annotated[str, AfterValidator(str.strip)]], "the validator `str.strip`"),
        (Annotated[int, PlainValidator(int)], "the validator `int`"),
        (Annotated[str, Predicate(str.isupper)], "a predicate"),
        (PastDate, "a limit on a date"),
    ],
)
def test_a_model_whose_validator_would_not_run_is_refused(kind, rule):
    class Flow(Workflow):
        id = "w"
        input_schema = create_model("Input", field=(kind, ...))
        steps = [End("a")]

    with pytest.raises(Invalid, match=f"input_schema: `Input` has {rule}, which would never run"):
        Flow.document()


def test_pydantics_own_types_and_private_attributes_are_no_validators():
    class Site(BaseModel):
        url: HttpUrl
        address: IPv4Address
        file: Path
        _seen: int = 0

    assert set(schema_of(Site)["properties"]) == {"url", "address", "file"}


def test_a_decimals_digits_are_checked_by_the_schema():
    schema = Schema(schema_of(create_model("Price", net=(Decimal, Field(max_digits=5, decimal_places=2)))))
    assert [not schema.problems({"net": net}) for net in (999.99, 19.999, 1000)] == [True, False, False]
