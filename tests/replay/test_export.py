"""A run that is exported as a test passes as it stands, and fails when the workflow does something else."""

import json
from random import Random

import pytest

from tests.replay.support import AgentStorm, family, recording
from tests.support.bus import work
from tests.support.service import Answer
from workflows.replay import export

CLAIM = '''
id: claim
description: |
  Quotes """ and a backslash \\n stay text.
calendar: office
business_reference: {key: "${ input.key }"}
steps:
  - {id: route, kind: decision, next: [{to: review, when: input.amount > 1000}, pay]}
  - {id: review, kind: task, assignee: "${ run.started_by }", outcomes: [approve], set: {by: "${ result }"}, next: nap}
  - {id: nap, kind: timer, duration: 1 business day, next: pay}
  - {id: pay, kind: call, tool: http.request, input: {url: SERVICE/pay}, set: {paid: "${ result.body }"}, next: hear}
  - {id: hear, kind: signal, signal: booked, key: "${ run.id }", set: {booked: "${ result }"}, next: file}
  - {id: file, kind: subworkflow, workflow: filing, set: {filed: "${ result }"}}
'''


def execute(code):
    names = {}
    exec(code, names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    test()


def exported(api, run):
    reply = api.send("GET", f"/runs/{run}/test.py")
    assert reply.status_code == 200, reply.content
    return reply.content.decode()


def test_a_real_run_with_people_timers_retries_a_repair_signals_and_a_child_becomes_a_test(api, service, clock):
    api.post("/calendars", {"id": "office", "timezone": "Europe/Berlin", "closed": ["2031-01-02"]})
    api.publish("{id: filing, steps: [{id: done, kind: end, output: {shelf: 7}}]}")
    service.answer("/pay", Answer(503), Answer(404), Answer(body={"id": "P-1"}))
    run, ann = api.run(CLAIM, amount=5000, key="C-1\n'); boom("), api.member("ann")
    api.post("/signals", {"name": "booked", "key": run, "payload": 1e22, "ttl": "30d"})
    clock.advance("2d")
    api.post(f"/tasks/{api.task(run, 'review')}/assign", {"user": ann.name})
    ann.finish(run, "review", "approve", note='"""\nraise SystemExit')
    for time in ("5d", "5s"):
        clock.advance(time)
        work()
    api.post(f"/incidents/{api.incident(run)['id']}/retry")
    assert api.output(run)["filed"] == {"shelf": 7}

    code = exported(api, run)
    assert ("#" not in code, "HOLD" not in code, "'shelf': 7" in code) == (True, True, True), code
    execute(code)
    with pytest.raises((AssertionError, LookupError)):
        execute(code.replace("> 1000", "> 9000"))


PRIVATE = """
id: private
business_reference: {key: "${ input.policy }"}
input_schema:
  properties: {email: {format: email}, born: {format: date}, policy: {pattern: "^[A-Z]{2}-[0-9]{6}$"},
               name: {}, amount: {}, card: {}, zip: {}, limits: {}}
steps:
  - {id: route, kind: decision, next: [{to: review, when: "input.amount > 4000 && input.zip % 97 == 9"}, done]}
  - {id: review, kind: task, set: {note: "${ result.data.note }", by: "${ result.completed_by }"}, next: pay}
  - {id: pay, kind: call, tool: http.request, input: {url: SERVICE/pay}, set: {paid: "${ result.body }"}, next: hear}
  - {id: hear, kind: signal, signal: booked, key: "for-${ input.policy }", set: {booked: "${ result }"}, next: done}
  - {id: done, kind: end, output: {state: "${ state }", limit: "${ input.limits[input.name] }"}}
"""


def test_an_exported_test_passes_and_holds_no_real_value_but_those_that_it_names(api, service, clock):
    service.answer("/pay", Answer(503, {"about": "Overdrawn"}), Answer(body={"iban": "DE89370400440532013000"}))
    person = {"name": "Žofie", "email": "zofie@nowak.example", "born": "1961-03-17", "policy": "QX-771204"}
    numbers = {"amount": 4321.57, "card": 4556737586899855, "zip": 97 * 700 + 9, "limits": {"Žofie": 98765}}
    run, clerk = api.run(PRIVATE, **person, **numbers), api.member("wanda")
    clerk.finish(run, "review", note="Diagnosed with asthma")
    work()
    clock.advance("1m")
    work()
    api.post("/signals", {"name": "booked", "key": "for-QX-771204", "payload": {"zofie@nowak.example": "Bratislava"}})
    assert api.output(run)["limit"] == 98765

    code = exported(api, run)
    execute(code)
    real = "Žofie zofie nowak 1961-03-17 771204 4321.57 4556737586899855 98765 wanda"
    real += " asthma Overdrawn 0532013000 Bratislava"
    assert [value for value in [*real.split(), api.name] if value.lower() in code.lower()] == [], code
    assert "so they are not masked: 67909." in code


def test_a_migrated_run_is_exported_with_both_versions_and_a_restarted_one_is_refused(api):
    steps = "{id: w, steps: [{id: one, kind: task, set: {by: '${ result.completed_by }'}}]}"
    run = api.run(steps)
    api.publish(steps.replace("one", "two"))
    api.post(f"/runs/{run}/migrate", {"steps": {"one": "two"}})
    api.finish(run, "two")
    code = exported(api, run)
    assert "run.migrate(steps={'one': 'two'}, confirm_overdue=True)" in code
    execute(code)
    new = api.post(f"/runs/{run}/restart", {"step": "two"})["id"]
    assert api.refusal("GET", f"/runs/{new}/test.py") == (409, "cannot_export")


def test_a_generated_run_passes_as_exported_or_says_that_it_will_not():
    passed = 0
    for seed in range(10):
        random = Random(seed)
        storm = AgentStorm(random, definitions := family(random))
        storm.calm()
        code = export.as_test(recording(storm.box, storm.run), lambda _, top=definitions[0]: json.dumps(top))
        if "needs your hand" in code:
            with pytest.raises((AssertionError, LookupError)):
                execute(code)
        else:
            execute(code)
            passed += 1
    assert passed >= 8  # the storm's workers take their work in any order, and the sandbox's in one
