"""A write without the run's lock shares its commit, and gives way whenever anything that it rests on has changed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from tests.support.bus import claim, work
from tests.support.waiting import eventually
from workflows import bus, sdk
from workflows.bus import dispatch
from workflows.db import database
from workflows.engine import effects, events
from workflows.models import Run
from workflows.runtime import commit, store, transition
from workflows.runtime.ids import new_id

TWO_CALLS = """
id: two
steps:
  - {id: a, kind: call, tool: test.tool, set: {a: "${ result }"}, next: b}
  - {id: b, kind: call, tool: test.tool}
"""
HEAR = "id: hear\nsteps: [{id: hear, kind: signal, signal: go, set: {heard: '${ result }'}}]"
NAP = "id: nap\nsteps: [{id: nap, kind: timer, duration: 1m}]"


@pytest.fixture
def statements(monkeypatch):
    sent, execute = [], database.execute
    monkeypatch.setattr(database, "execute", lambda text, *more: sent.append(text.split()[0]) or execute(text, *more))
    return sent


def signal_command(api, run, payload):
    _, seen = store.read(api.tenant, run)
    event = events.SignalReceived(new_id(seen.now), "go", payload)
    return commit.Command(api.tenant, seen.run.id, event, store.Cause(), seen=seen)


def test_each_call_of_a_plain_run_costs_one_statement(api, tool, statements):
    tool(lambda *_: 1)
    run = api.run(TWO_CALLS)
    work(bus.ENGINE)
    statements.clear()
    work(bus.CALLS)
    assert statements == ["SELECT", "WITH", "WITH"]
    assert api.output(run) == {"a": 1}


def test_timers_that_are_claimed_together_share_one_read_and_one_write(api, clock, statements):
    runs = [api.run(NAP) for _ in range(5)]
    work()
    clock.advance("1m")
    claims = claim(bus.ENGINE, slots=10)
    statements.clear()
    assert (dispatch.deliver_together(claims), statements) == ([], ["SELECT", "WITH"])
    assert [api.get(f"/runs/{run}")["status"] for run in runs] == ["completed"] * 5


def test_a_run_that_moved_during_its_call_keeps_both_changes(api, tool):
    tool(lambda _, context: sdk.signal(context.run_id, "aside"))
    run = api.run(TWO_CALLS)
    assert api.output(run) == {"a": None}
    assert api.history(run).count("signal.received") == 2


def test_a_result_gets_the_databases_time_when_the_clock_has_jumped(api, tool, clock):
    tool(lambda *_: clock.advance("5s"))
    run = api.run(TWO_CALLS)
    work()
    ended = Run.objects.get(id=run)
    assert (ended.ended_at - ended.created_at).total_seconds() >= 10


def test_a_tool_cannot_change_the_state_through_what_it_returned(api, tool):
    kept = []
    tool(lambda *_: kept.append("call") or kept)
    assert api.output(api.run(TWO_CALLS)) == {"a": ["call"]}


def test_a_subscription_that_is_made_during_a_call_hears_of_its_end(api, tool, service):
    api.post(
        "/connections",
        {
            "name": "out",
            "connector": "webhook",
            "config": {"url": service.url},
            "secrets": {"signing_secret": "whsec_" + "A" * 32},
        },
    )
    wanted = {"connection": "out", "events": ["run.completed"], "direction": "outbound"}
    tool(lambda *_: api.post("/subscriptions", wanted)["id"])
    api.output(api.run("id: one\nsteps: [{id: a, kind: call, tool: test.tool}]"))
    assert len(api.list("/deliveries")) == 1


def test_of_two_changes_to_one_run_only_the_first_is_written(api):
    run, other = api.run(HEAR), api.run(HEAR)
    first, second, third = signal_command(api, run, 1), signal_command(api, run, 2), signal_command(api, other, 3)
    assert commit.submit_ready([first, second, third]) == [first, third]
    assert not commit.submit_ready([second])
    assert (api.output(run), api.output(other)) == ({"heard": 1}, {"heard": 3})


def test_a_locked_run_holds_up_no_other_in_its_batch(api):
    held, free = api.run(HEAR), api.run(HEAR)
    changes = [signal_command(api, held, 1), signal_command(api, free, 2)]
    with database.connect("test") as other, other.transaction():
        other.execute("SELECT FROM workflows_run WHERE id = %s FOR NO KEY UPDATE", [held])
        assert commit.submit_ready(changes) == [changes[1]]
    assert api.get(f"/runs/{held}")["status"] == "waiting"


@pytest.mark.parametrize(
    "steps",
    [
        "{id: a, kind: task}",
        "{id: a, kind: timer, duration: 1h}",
        "{id: a, kind: call, tool: test.echo}",
        "{id: a, kind: end, output: {n: 1.0}}",
        "{id: a, kind: fail, code: wrong}",
        "{id: a, kind: assign, set: {x: '${ 1 / 0 }'}}",
        "{id: a, kind: continue_with, workflow: it, delay: 1h}",
    ],
)
def test_a_start_answers_with_the_run_as_it_was_stored(api, steps):
    api.publish(f"id: it\nstate: {{s: 1}}\nbusiness_reference: {{key: K, parts: {{p: q}}}}\nsteps: [{steps}]")
    started = api.post("/runs", {"workflow": "it", "input": {"n": 1e22}})
    assert started == api.get(f"/runs/{started['id']}")


def test_more_threads_than_connections_can_start_runs(api):
    api.publish(HEAR)
    connection.close()
    all_there = threading.Barrier(12)

    def start(_):
        run = sdk.start("hear", {}, tenant=api.tenant)
        all_there.wait(10)
        return run.id

    with ThreadPoolExecutor(12) as threads:
        assert len(set(threads.map(start, range(12)))) == 12


def test_those_who_come_during_a_batch_share_the_next_and_its_failure():
    gate, seen = threading.Event(), []

    def work_on(items):
        seen.append(sorted(items))
        gate.wait()
        if len(items) > 1:
            raise OSError("down")

    group = commit.GroupCommit(work_on)
    with ThreadPoolExecutor(4) as threads:
        first = threads.submit(group.join, 0)
        eventually(lambda: seen)
        others = [threads.submit(group.join, item) for item in (1, 2, 3)]
        eventually(lambda: len(group._queue) == 4)
        gate.set()
    assert (first.result(), seen) == (None, [[0], [1, 2, 3]])
    assert [str(each.exception()) for each in others] == ["down"] * 3
    assert group.join(4) is None


def test_a_command_whose_run_has_moved_is_repeated_under_the_lock(api):
    run = api.run(HEAR)
    outdated = signal_command(api, run, 1)
    sdk.signal(run, "aside")
    assert commit.submit(outdated).changed
    assert (api.output(run), api.history(run).count("signal.received")) == ({"heard": 1}, 2)


def test_a_start_and_a_signal_each_cost_one_read_and_one_write(api, statements):
    api.publish(HEAR)
    statements.clear()
    run = sdk.start("hear", {}, tenant=api.tenant)
    sdk.signal(run.id, "go")
    assert statements == ["SELECT", "WITH"] * 2


@pytest.mark.parametrize("effect", [effects.OpenTask, effects.ReadItems, effects.SetTimer])
def test_an_effect_without_a_writer_or_a_handler_stops_start_up(monkeypatch, effect):
    monkeypatch.delitem(transition.effect_handlers, effect, raising=False)
    monkeypatch.delitem(transition.WRITERS, effect, raising=False)
    with pytest.raises(ImproperlyConfigured, match=f"these effects: {effect.__name__}\\."):
        apps.get_app_config("config").ready()
