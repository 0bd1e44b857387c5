import re

import msgspec
import pytest
from django.apps import apps
from django.db import connection

from tests.runtime.test_branches import BOTH, INSTALMENTS
from tests.support.bus import work
from workflows import sdk
from workflows.db import database
from workflows.engine import advance, effects, events
from workflows.models import Event, Run
from workflows.runtime import releases, writes


@pytest.mark.parametrize("write", [name for name, text in writes.ALL.items() if "INSERT" in text])
def test_each_insert_fills_every_column_that_its_model_requires(write):
    table, columns = re.search(r"INSERT INTO (\w+)(?: AS \w+)? \((.*?)\)", writes.ALL[write], re.DOTALL).groups()
    (model,) = (model for model in apps.get_models() if model._meta.db_table == table)
    fields = model._meta.concrete_fields
    required = {field.column for field in fields if not (field.null or field.has_db_default() or field.db_returning)}
    assert required <= set(re.findall(r"\w+", columns)) <= {field.column for field in fields}


def test_a_transition_reads_once_and_writes_once(api, monkeypatch):
    run = api.run(
        "id: hear\nsteps: [{id: hear, kind: signal, signal: go, timeout: 1d, next: nap}, "
        "{id: nap, kind: timer, duration: 1h}]"
    )
    sent, execute = [], database.execute
    monkeypatch.setattr(
        database, "execute", lambda statement, *more: sent.append(statement) or execute(statement, *more)
    )
    with connection.execute_wrapper(lambda proceed, sql, *more: sent.append(sql) or proceed(sql, *more)):
        sdk.signal(run, "go", tenant=api.tenant)
    assert [statement.split()[0] for statement in sent] == ["SELECT", "WITH"]


def test_a_run_can_be_replayed_from_its_history(api):
    run = Run.objects.get(id=api.run(BOTH))
    api.post(f"/runs/{run.id}/pause", {"reason": "a look"})
    api.post(f"/runs/{run.id}/resume")
    work()
    kinds = {
        kind.__struct_config__.tag: kind
        for kind in vars(events).values()
        if isinstance(kind, type) and issubclass(kind, events.Event)
    }
    release, snapshot, noted = releases.load(run.tenant_id, run.release_id, run.version), None, []
    history = Event.objects.filter(run=run).order_by("sequence")
    for row in history.filter(given=True):
        snapshot, done = advance(release, snapshot, msgspec.convert(row.data, kinds[row.type]), row.at)
        noted += [(effect.type, effect.data) for effect in done if isinstance(effect, effects.Happened)]
    assert noted == list(history.filter(given=False).values_list("type", "data"))
    assert {"input": {}} | msgspec.to_builtins(snapshot) == api.get(f"/runs/{run.id}/snapshot")
    assert (snapshot.ended, snapshot.state) == ("completed", {"joined": 1})


def test_a_snapshot_of_a_newer_format_is_left_alone(api):
    run = api.run(INSTALMENTS)
    database.execute(
        "UPDATE workflows_runsnapshot SET control = jsonb_set(control::jsonb, '{format}', '99')::json "
        "WHERE run_id = %(run)s",
        {"run": run},
    )
    with pytest.raises(RuntimeError, match="newer Stepwell"):
        api.signal(run, "go")
