"""What outsiders upload, and which files they and requesters can read."""

import html
import json
import re

from django.test import Client

from tests.tasks_inbox.helpers import start

FILE = {"type": "object", "format": "file", "maxSize": 10}
ONE = {"type": "object", "properties": {"scan": FILE}}


def upload(client, page, content=b"scan"):
    return client.post(f"{page}files/?name=a.txt&field=data.scan", content, "application/octet-stream")


def typed(reply):
    """What the upload control puts into the form."""
    return html.unescape(re.search(r'name="data.scan" value="(.*?)"', reply.json()["html"])[1])


def read(client, page, value):
    reply = client.get(f"{page}files/{value['file']}/")
    return reply.getvalue() if reply.status_code == 200 else reply.status_code


def test_an_upload_to_a_public_form_is_that_browsers_alone_and_is_limited(api, settings):
    settings.STEPWELL_PUBLIC_STARTS_PER_ADDRESS = 1
    start(api, {"id": "look", "kind": "task"}, public=True, input_schema=ONE)
    form, (kim, other) = f"/forms/{api.tenant}/flow/", (Client(), Client())
    kim.get(form), other.get(form)
    value = typed(upload(kim, form))
    assert [read(who, form, json.loads(value)) for who in (kim, other, Client())] == [b"scan", 404, 404]
    internal = json.dumps(api.post("/files?name=b.txt", b"internal"))
    for who, file in ((other, value), (kim, internal)):
        assert who.post(form, {"send": "", "data.scan": file}).status_code == 400
    assert kim.post(form, {"send": "", "data.scan": value}).status_code == 302
    assert api.send("GET", f"/files/{json.loads(value)['file']}/content").getvalue() == b"scan"
    assert [upload(kim, form, b"x" * size).status_code for size in (11, 0, 10, 10, 10)] == [413, 400, 201, 201, 429]
    start(api, {"id": "look", "kind": "task"}, public=True)
    assert upload(kim, form).status_code == 404


def test_a_guest_reads_only_the_files_that_their_task_shows_and_can_send_one(api):
    shown, hidden, foreign = (api.post("/files?name=a.txt", content) for content in (b"shown", b"hidden", b"foreign"))
    ask = {"id": "ask", "kind": "task", "guest": "kim@example.com", "form": ONE}
    api.publish(json.dumps({"id": "flow", "steps": [ask | {"payload": ["${ input.shown }", foreign]}]}))
    run = api.start("flow", shown=shown, hidden=hidden)
    link, kim = api.get(f"/tasks/{api.task(run, 'ask')}")["guest_url"], Client()
    assert [read(kim, link, file) for file in (shown, hidden, foreign)] == [b"shown", 404, 404]
    assert kim.post(link, {"outcome": "done", "data.scan": json.dumps(foreign)}).status_code == 400
    value = typed(upload(kim, link))
    assert read(kim, link, json.loads(value)) == b"scan"
    kim.post(link, {"outcome": "done", "data.scan": value})
    assert api.list(f"/cases/{run}/files")[-1]["added_by"] == "guest:kim@example.com"
    assert (read(kim, link, shown), upload(kim, link).status_code) == (410, 410)


def test_a_requester_reads_what_a_service_sent_for_them_and_no_other_file_of_the_case(api, ann):
    start(api, {"id": "look", "kind": "task", "roles": ["leads"]}, startable_by=["claims"])
    sent = api.post("/files?name=a.txt", b"sent")
    run = api.post("/runs", {"workflow": "flow", "input": {"scan": sent}, "started_by": ann.name})["id"]
    attached = api.post(f"/tasks/{api.task(run, 'look')}/attachments?name=b.txt", b"internal")["id"]
    assert [ann.send("GET", f"/files/{file}/content").status_code for file in (sent["file"], attached)] == [200, 404]
