"""Python tools and functions get what their annotations ask for, and may give decimals and models."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field, RootModel, field_validator

from workflows import tools
from workflows.language.expressions import functions
from workflows.sdk import function, tool
from workflows.testing import Sandbox

CALL = """
id: w
steps:
  - {id: a, kind: call, tool: typed, input: '${ input }', set: {result: '${ result }'}, action_class: irreversible}
"""


class Charge(BaseModel):
    amount: Decimal
    on: date = date(2030, 1, 31)

    @field_validator("amount")
    @classmethod
    def positive(cls, amount):
        if amount <= 0:
            raise ValueError("it must be positive")
        return amount


class Line(TypedDict):
    amount: Annotated[Decimal, Field(gt=0)]
    parts: NotRequired[list["Line"]]


class Order(TypedDict, total=False):
    lines: list[Line] | None


@dataclass
class Payment:
    amount: Decimal


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    monkeypatch.setattr(tools, "TOOLS", {})
    before = [(table, dict(table)) for table in (functions.REGISTERED, functions.ARITIES)]
    yield
    for table, entries in before:
        table.clear()
        table.update(entries)


def call(kind, input, give=lambda given: given):
    seen = []

    @tool("typed")
    def typed(input: kind, context: "NotImported"):  # noqa: F821
        seen.append(input)
        return give(input)

    box = Sandbox(CALL)
    box.use_real("typed")
    return box.start("w", input), seen


@pytest.mark.parametrize(
    ("kind", "given", "more"),
    [
        (Charge, Charge(amount="19.99"), {"on": "2030-01-31"}),
        ("Charge", Charge(amount="19.99"), {"on": "2030-01-31"}),
        (Payment, Payment(Decimal("19.99")), {}),
        (Line, {"amount": Decimal("19.99")}, {}),
        (dict[str, Decimal], {"amount": Decimal("19.99")}, {}),
        (dict, {"amount": 19.99}, {}),
    ],
)
def test_a_tool_takes_and_gives_what_it_is_annotated_with(kind, given, more):
    run, seen = call(kind, {"amount": 19.99})
    assert seen == [given]
    assert run.output == {"result": {"amount": 19.99, **more}}


def test_a_typed_dictionary_keeps_the_keys_that_it_does_not_name():
    _, seen = call(Order, {"lines": [{"amount": 1234567890123.45, "sku": "A"}], "note": "x"})
    assert seen == [{"lines": [{"amount": Decimal("1234567890123.45"), "sku": "A"}], "note": "x"}]


@pytest.mark.parametrize(
    ("kind", "input", "cause"),
    [
        (Charge, {"amount": -1}, "input.amount: Value error, it must be positive"),
        (Charge, {"amuont": 1}, "input.amount: Field required"),
        (Payment, {"amount": "lots"}, "input.amount"),
        (Order, {"lines": [{"amount": 0}]}, "input.lines[0].amount"),
        (list[int], {}, "input: Input should be a valid array"),
        ("Unknown", {}, "NameError"),
    ],
)
def test_a_tool_never_runs_with_input_that_does_not_fit(kind, input, cause):
    run, seen = call(kind, input)
    error = run.incident().error
    assert (seen, len(run.calls), error["code"]) == ([], 1, "invalid_input")
    assert cause in error["message"]
    run.cancel()
    assert run.status == "cancelled"


def test_a_models_keys_are_written_as_pydantic_writes_them():
    run, _ = call(dict, {}, lambda _: RootModel[dict[date, Decimal]]({"2030-01-31": "0.10"}))
    assert run.output == {"result": {"2030-01-31": 0.1}}


def test_a_mock_gets_what_it_is_annotated_with_too():
    def doubled(input: Charge, context):
        return input.amount * 2

    box = Sandbox(CALL)
    box.mock("typed", doubled)
    assert box.start("w", {"amount": 19.99}).output == {"result": 39.98}


def test_a_decimal_with_too_many_digits_is_not_rounded():
    run, _ = call(Charge, {"amount": 1}, lambda charge: {"shares": [charge.amount / 3]})
    assert "shares[0]: The number has too many digits" in str(run.incident().error)


@pytest.mark.parametrize(("kind", "number"), [(float, 1234567890123456789), (int, 1.23456789012345e18)])
def test_a_long_number_is_not_changed_to_fit_its_annotation(kind, number):
    run, _ = call(dict[str, list[kind]], {"ids": [10**18, number]}, lambda given: given)
    assert "ids[1]: The number has too many digits" in str(run.incident().error)


def output_of(expression):
    return Sandbox(f"id: w\nsteps: [{{id: a, kind: end, output: '${{ {expression} }}'}}]").start("w").output


def test_a_function_takes_and_gives_decimals():
    @function
    def tripled(amounts: list[Decimal], label: int):
        return {"all": [amount * 3 for amount in amounts], "label": label}

    assert output_of('tripled([19.99, 0.1], "x")') == {"all": [59.97, 0.3], "label": "x"}


@pytest.mark.parametrize("name", ["div", "split_amount", "days_between"])
def test_a_users_function_replaces_an_added_one_of_its_name(name):
    functions.register_function(name, lambda first, second: 40)
    assert output_of(f"{name}(7, 2) + 2") == 42
