import json

import pytest
from pydantic import BaseModel, Field

from tests.files.helpers import errors, upload
from workflows.language.classes.model_schemas import schema_of
from workflows.language.schemas import Schema
from workflows.models import FileLink
from workflows.sdk import File, Invalid
from workflows.testing import Sandbox

PHOTO = {"format": "file", "accept": ["image/*", "application/pdf"], "maxSize": "1 kB"}
FORM = {"type": "object", "properties": {"photo": PHOTO}}


def flow(form=FORM):
    return json.dumps({"id": "flow", "input_schema": form, "steps": [{"id": "ask", "kind": "task", "form": form}]})


def test_the_limits_hold_at_the_start_and_for_an_answer(api):
    good = upload(api, "a.PNG", b"x" * 1_000)
    task = api.task(api.run(flow(), photo=good), "ask")
    large = upload(api, "a.pdf", b"x" * 1_001)
    for bad in (large, upload(api, "a.exe"), good["file"], {"file": good["file"]}, None):
        assert errors(api, "/runs", {"workflow": "flow", "input": {"photo": bad}}) == [("input.photo", "format")]
        assert errors(api, f"/tasks/{task}/complete", {"data": {"photo": bad}}) == [("data.photo", "format")]
    assert errors(api, "/runs", {"workflow": "flow", "input": {"photo": large | {"size": 1}}})[0][1] == "altered_file"
    assert api.post(f"/tasks/{task}/complete", {"data": {"photo": good}})["data"] == {"photo": good}


def test_a_refusal_names_the_file_and_the_limit():
    box = Sandbox()
    refused = [box.upload("a.pdf", b"x" * 1_001), box.upload("a.csv", b"x")]
    assert [Schema(PHOTO).problems(file)[0].message for file in refused] == [
        "a.pdf is larger than 1 kB.",
        "a.csv is of the type text/csv, and must be image/* or application/pdf.",
    ]


@pytest.mark.parametrize("mistake", [{"type": "string"}, {"accept": ".pdf"}, {"maxSize": "big"}, {"max_size": 5}])
def test_a_limit_that_would_not_hold_is_refused_on_saving(mistake):
    with pytest.raises(Invalid, match=f"photo.{next(iter(mistake))}"):
        Sandbox(flow({"type": "object", "properties": {"photo": PHOTO | mistake}}))


def test_a_stored_schema_with_that_format_on_text_keeps_its_meaning():
    assert Schema({"type": "string", "format": "file"}).accept("a.pdf") == "a.pdf"


def test_a_model_gives_the_format_with_its_limits():
    class Claim(BaseModel):
        photo: File = Field(json_schema_extra={"accept": "image/*"})
        more: list[File] = []
        scan: File | None = None

    box, schema = Sandbox(), schema_of(Claim)
    assert schema["properties"]["photo"] == {"type": "object", "format": "file", "accept": "image/*"}
    assert Schema(schema).accept({"photo": box.upload("a.png", b"x")})["scan"] is None
    problems = Schema(schema).problems({"photo": box.upload("a.pdf", b"x"), "more": [{}]})
    assert [each.path for each in problems] == [("photo",), ("more", 0)]


def test_the_limits_hold_for_a_signal(api):
    wait = {"id": "wait", "kind": "signal", "signal": "scan", "schema": FORM, "set": {"photo": "${ result.photo }"}}
    run, good = api.run(json.dumps({"id": "waits", "steps": [wait]})), upload(api)
    bad = {"name": "scan", "payload": {"photo": upload(api, "a.exe")}}
    assert errors(api, f"/runs/{run}/signals", bad) == [("payload.photo", "format")]
    api.signal(run, "scan", photo=good)
    assert (api.output(run), FileLink.objects.of(api.tenant).count()) == ({"photo": good}, 1)
