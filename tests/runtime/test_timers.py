from tests.support.bus import claim
from workflows import bus
from workflows.bus import dispatch
from workflows.models import Timer, Wakeup

SLEEP = "id: sleep\nsteps: [{id: sleep, kind: timer, duration: 3d}]"
HURRY = """
id: hurry
steps:
  - {id: ask, kind: task, timeout: 1h, on_timeout: late}
  - {id: late, kind: end, output: late}
"""


def test_a_timer_fires_when_it_is_due_and_not_before(api, clock):
    run = api.run(SLEEP)
    clock.advance("71h59m")
    waiting = api.settled(run)
    assert (waiting["status"], waiting["waiting_on"][0]["reason"]) == ("waiting", "timer")
    clock.advance("1m")
    assert api.settled(run)["status"] == "completed"
    assert Timer.objects.get(run=run).status == "fired"


def test_a_timeout_withdraws_the_task(api, clock):
    run = api.run(HURRY)
    clock.advance("1h")
    assert api.output(run) == "late"
    assert [task["status"] for task in api.list("/tasks")] == ["withdrawn"]
    assert api.steps(run, "ask")[0]["status"] == "timed_out"


def test_finishing_a_step_takes_its_timer_off_the_bus(api):
    run = api.run(HURRY)
    api.finish(run, "ask")
    assert Timer.objects.get(run=run).status == "cancelled"
    assert not Wakeup.objects.filter(kind="timer").exists()


def test_a_delayed_start_is_scheduled_until_its_time(api, clock):
    clock.set("2030-01-01T00:00:00Z")
    api.publish("id: later\nsteps: [{id: done, kind: end, output: '${ now.getFullYear() }'}]")
    run = api.post("/runs", {"workflow": "later", "start_at": "2031-01-01T02:00:00+01:00"})
    assert (run["status"], run["waiting_on"][0]["until"]) == ("scheduled", "2031-01-01T01:00:00Z")
    assert api.settled(run["id"])["status"] == "scheduled"
    clock.set("2031-01-01T01:00:00Z")
    assert api.output(run["id"]) == 2031


def test_in_a_backlog_a_runs_timers_fire_in_the_order_in_which_they_fell_due(api, clock):
    lead = api.member("lead", "leads")
    escalations = [{"after": "1h", "add_roles": ["leads"]}, {"after": "1h", "assignee": lead.name}]
    ask = {"id": "ask", "kind": "task", "roles": ["claims"], "escalations": escalations, "timeout": "2h"}
    api.run({"id": "slow", "steps": [ask]})
    clock.advance("1d")
    for claimed in sorted(claim(bus.ENGINE, slots=3), key=lambda each: Timer.objects.get(id=each.id).due_at)[::-1]:
        dispatch.deliver(claimed)
    (task,) = api.list("/tasks")
    assert (task["status"], task["assignee"]) == ("withdrawn", lead.name)
