import time
from types import SimpleNamespace

import pytest

from tests.publishing.helpers import HOOK, flow
from tests.publishing.test_history import MODULE
from tests.support.bus import work
from tests.support.processes import free_port
from workflows.api.paging import Cursor
from workflows.management.commands import push
from workflows.publishing import classes

ONE = "# kept\r\nid: %s\r\nsteps: [{id: done, kind: end}]\r\n"


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.yaml").write_bytes(text.encode())


def test_push_saves_and_publishes_what_changed(api, stepwell, tmp_path):
    write(tmp_path / "flows", a=ONE % "a", b=ONE % "b")
    write(tmp_path / "flows/.ci", pipeline="not: a workflow")
    assert stepwell("push", "flows", "--check", "--publish") == ["2 valid. Nothing was saved."]
    assert api.list("/workflows") == []
    assert stepwell("push", "flows/a.yaml", "--publish") == ["a: saved version 1", "a: published version 1"]
    assert stepwell("push", "flows", "flows/a.yaml", "--publish") == [
        "a: unchanged, version 1",
        "b: saved version 1",
        "b: published version 1",
    ]


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ("id: b\nsteps: [{id: x, kind: end, when: 1 +}]", "b.yaml:2:34: bad_expression: "),
        (ONE % "a", "failed: a.yaml and b.yaml both define `a`."),
    ],
)
def test_push_saves_nothing_if_any_file_is_wrong(api, stepwell, tmp_path, second, said):
    write(tmp_path, a=ONE % "a", b=second)
    output = stepwell("push", ".")
    assert output[0].startswith(said)
    assert (output[-1][:7], api.list("/workflows")) == ("failed:", [])


def test_push_fails_if_a_trigger_does_not_go_live(api, stepwell, tmp_path, monkeypatch):
    write(tmp_path, flow=flow(HOOK))
    monkeypatch.setattr(push, "_PATIENCE", 0)
    assert stepwell("push", ".", "--publish")[-2] == "flow: no worker has applied its triggers yet"
    work()
    monkeypatch.setattr(push, "_PATIENCE", 60)
    monkeypatch.setattr(push, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: work()))
    *_, why, end = stepwell("push", ".", "--publish")
    assert why.startswith("flow: the trigger `hook` failed: There is no connection `missing`.")
    assert end == "failed: Published, but not all triggers are live: flow."


def test_the_cause_of_a_failure_is_named(api, stepwell, tmp_path, monkeypatch, service):
    assert "holds no .yaml" in stepwell("push", ".")[0]
    assert "Cannot read gone.yaml" in stepwell("push", "gone.yaml")[0]
    write(tmp_path, a=ONE % "a")
    assert "Cannot reach http://127.0.0.1" in stepwell("push", ".", f"--url=http://127.0.0.1:{free_port()}")[0]
    assert "not as a Stepwell server does" in stepwell("push", ".", f"--url={service.url}")[0]
    monkeypatch.setenv("STEPWELL_TOKEN", api.member("viewer", access="viewer").token)
    assert "needs the access level `author`" in stepwell("push", ".")[0]
    monkeypatch.delenv("STEPWELL_TOKEN")
    assert stepwell("export") == ["failed: Set STEPWELL_TOKEN to an API token."]


def test_what_export_writes_pushes_back_unchanged(api, stepwell, tmp_path, monkeypatch):
    monkeypatch.setattr(Cursor, "page_size", 1)
    api.publish(ONE % "a")
    api.post("/workflows", "name: Draft\n" + ONE % "a")
    classes.publish_changed(api.tenant, [MODULE])
    stepwell("export", "latest")
    assert stepwell("push", "latest") == ["a: unchanged, version 2", "coded: unchanged, version 1"]
    stepwell("export", "--published")
    assert (tmp_path / "a.yaml").read_bytes() == (ONE % "a").encode()


def test_export_replaces_an_older_version_and_refuses_to_overwrite_local_edits(api, stepwell, tmp_path):
    first, second = (f"name: {name}\n{ONE % 'a'}" for name in ("First", "Second"))
    for source in (first, second, ONE % "b"):
        api.post("/workflows", source)
    (file := tmp_path / "a.yaml").write_text(edited := f"{first}\n# Ask about this.")
    assert "local edits, which no version on the server holds: a.yaml. Nothing" in stepwell("export")[0]
    assert (file.read_bytes().decode(), (tmp_path / "b.yaml").exists()) == (edited, False)
    assert (stepwell("export", "--force"), file.read_bytes()) == (
        ["b.yaml: version 1", "a.yaml: version 2"],
        second.encode(),
    )
    file.write_text("\r\n".join(first.splitlines()), "utf-8-sig")
    assert ("a.yaml: version 2" in stepwell("export"), file.read_bytes()) == (True, second.encode())


def test_push_saves_nothing_if_one_of_its_workflows_is_deleted_on_the_server(api, stepwell, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.yaml").write_text(f"id: {name}\nsteps: [{{id: done, kind: end}}]")
    stepwell("push", "b.yaml")
    api.send("DELETE", "/workflows/b")
    assert stepwell("push", ".") == ["failed: Deleted on the server: b. Undelete it first. Nothing was saved."]
    assert api.list("/workflows") == []
