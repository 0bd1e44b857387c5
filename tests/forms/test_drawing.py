from workflows.forms import fields


def test_a_form_whose_every_field_refers_to_a_wide_schema_is_drawn_with_bounded_work(monkeypatch):
    looked_at = []
    alternatives = fields._alternatives
    monkeypatch.setattr(fields, "_alternatives", lambda part: looked_at.append(1) or alternatives(part))
    monkeypatch.setattr(fields, "_MOST_WORK", 10_000)
    form = {"properties": {f"f{n}": {"$ref": "#"} for n in range(500)}, "allOf": [{} for _ in range(500)]}
    assert len(fields.draw(form).children) == 500
    assert len(looked_at) < 20_000
