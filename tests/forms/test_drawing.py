from workflows.forms import fields
from workflows.language import schema_cases


def test_a_form_whose_every_field_refers_to_a_wide_schema_is_drawn_with_bounded_work(monkeypatch):
    looked_at = []
    alternatives = schema_cases.alternatives
    monkeypatch.setattr(schema_cases, "alternatives", lambda part: looked_at.append(1) or alternatives(part))
    monkeypatch.setattr(schema_cases, "_MOST_WORK", 10_000)
    form = {"properties": {f"f{n}": {"$ref": "#"} for n in range(500)}, "allOf": [{} for _ in range(500)]}
    assert len(fields.draw(form).children) == 500
    assert len(looked_at) < 20_000
