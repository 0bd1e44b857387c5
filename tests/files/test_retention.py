import json

from tests.files.helpers import PDF, content, upload
from tests.support.bus import work
from workflows.models import File, FileChunk

DONE = "id: done\nsteps: [{id: done, kind: end}]"
OPEN = "id: open\nsteps: [{id: ask, kind: task}]"


def run_job(api, job):
    started = api.post(f"/jobs/{job}/run", {})["id"]
    work()
    return api.get(f"/job-runs/{started}")["counts"]


def test_a_file_goes_with_the_last_case_that_has_it_and_not_under_a_hold(api, clock):
    alone, shared, held, restarted = files = [upload(api) for _ in range(4)]
    api.run(DONE, files=[alone, shared])
    api.run(OPEN, file=shared)
    hold = api.post("/legal-holds", {"run": api.start("done", file=held), "reason": "A dispute"})
    api.post(f"/runs/{(original := api.start('open', file=restarted))}/terminate")
    api.post(f"/runs/{original}/restart", {"step": "ask"})
    api.post("/retention-policies", {"days": 1})
    clock.advance("2d")
    assert run_job(api, "retention")["runs_deleted"] == 1
    assert [content(api, each) for each in files] == [404, PDF, PDF, PDF]
    api.send("DELETE", f"/legal-holds/{hold['id']}")
    run_job(api, "retention")
    assert (content(api, held), FileChunk.objects.of(api.tenant).count()) == (404, 2)


def test_an_upload_that_reaches_no_case_goes_after_a_week(api, clock):
    unused, used, signalled = files = [upload(api, **{"Idempotency-Key": key}) for key in "abc"]
    api.run(DONE, file=used)
    api.post("/signals", {"name": "scan", "key": "nobody", "payload": signalled})
    clock.advance("6d")
    assert "files_deleted" not in run_job(api, "clean-up")
    clock.advance("2d")
    assert run_job(api, "clean-up")["files_deleted"] == 1
    assert [content(api, each) for each in files] == [404, PDF, PDF]
    assert upload(api, **{"Idempotency-Key": "a"}) != unused
    clock.advance("100d")
    run_job(api, "clean-up")
    assert [str(file.id) for file in File.objects.of(api.tenant)] == [used["file"]]


def test_a_removed_attachment_goes_at_once_or_when_its_hold_is_released(api):
    run, viewer = api.run(OPEN), api.member("v", access="viewer")
    address = f"/tasks/{api.task(run, 'ask')}/attachments"
    first, second = ({"file": api.post(f"{address}?name=a", PDF)["id"]} for _ in range(2))
    api.send("DELETE", f"{address}/{first['file']}")
    hold = api.post("/legal-holds", {"workflow": "open", "reason": "A dispute"})
    api.send("DELETE", f"{address}/{second['file']}")
    run_job(api, "clean-up")
    assert (api.list(address), content(api, first), content(viewer, second)) == ([], 404, 404)
    assert content(api, second) == PDF
    api.send("DELETE", f"/legal-holds/{hold['id']}")
    assert (run_job(api, "clean-up")["files_deleted"], content(api, second)) == (1, 404)


def test_a_draft_keeps_its_upload_while_its_run_is_open(api, clock):
    run = api.run("id: open\nsteps: [{id: ask, kind: task, form: {properties: {scan: {format: file}}}}]")
    file, page = upload(api), f"/inbox/tasks/{api.task(run, 'ask')}/"
    api.pages().post(page, {"with_form": "", "data.scan": json.dumps(file), "do": "save"})
    clock.advance("30d")
    run_job(api, "clean-up")
    assert content(api, file) == PDF
    api.post(f"/runs/{run}/terminate")
    clock.advance("8d")
    run_job(api, "clean-up")
    assert content(api, file) == 404
