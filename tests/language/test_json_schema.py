from pathlib import Path

import jsonschema_rs
import pytest

from config.demo.examples import DEFINITIONS
from config.demo.examples.onboarding import AccountSetup, Onboarding
from tests.language.helpers import CATALOG
from workflows.language.reading import read
from workflows.steps.parser import json_schema, validate

SCHEMA = json_schema()
fits = jsonschema_rs.Draft202012Validator(SCHEMA, offline=True).is_valid


def step(**fields):
    return {"id": "w", "steps": [{"id": "a", "kind": "task", **fields}]}


def test_it_names_its_dialect_and_itself():
    assert (SCHEMA["$schema"], SCHEMA["title"]) == ("https://json-schema.org/draft/2020-12/schema", "Stepwell workflow")


@pytest.mark.parametrize(
    "path", [*DEFINITIONS, Path(__file__).with_name("every_field.yaml")], ids=lambda path: path.name
)
def test_it_accepts_a_definition_as_written_and_in_canonical_form(path):
    text = path.read_text(encoding="utf-8")
    assert fits(read(text).data)
    assert fits(validate(text, CATALOG).accepted())


@pytest.mark.parametrize("cls", [AccountSetup, Onboarding])
def test_it_accepts_what_a_class_compiles_to(cls):
    assert fits(cls.document())


@pytest.mark.parametrize("edges", ["a", ["a"], {"to": "a"}, [{"to": "a", "when": True}, "a"], None])
def test_it_accepts_the_short_forms_of_edges(edges):
    assert fits(step(next=edges, on_failure=edges, on_timeout=edges))


@pytest.mark.parametrize(
    "document",
    [
        step() | {"nmae": "x"},
        step() | {"id": "W"},
        step(titel="x"),
        step(tool="t"),
        step(kind="tsk"),
        step(next=[{"to": "a", "wen": "true"}]),
        step(priority="high"),
        step(timeout=5),
        {"id": "w", "steps": []},
    ],
)
def test_it_refuses_unknown_fields_and_wrong_types(document):
    assert not fits(document)


def test_every_field_has_a_description():
    parts = {"Definition": SCHEMA, **SCHEMA["$defs"]}
    fields = {f"{part}.{name}": field for part, schema in parts.items() for name, field in schema["properties"].items()}
    assert "Task.title" in fields
    assert [name for name, field in fields.items() if not field.get("description")] == []
