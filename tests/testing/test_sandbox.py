import json
from datetime import UTC, datetime, timedelta

import pytest

from workflows.testing import Calendar, Coverage, Invalid, Refused, Sandbox

DOCUMENT = {"id": "w", "steps": [{"id": "a", "kind": "end", "output": "${ input }"}]}
BROKEN = "id: w\nsteps:\n  - {id: a, kind: assign, next: nowhere}\n  - {id: b, kind: timer, duration: 5}\n"
CHOICE = """
id: w
steps:
  - {id: a, kind: task, outcomes: [yes, no], next: [{to: z, outcome: yes}, z], timeout: 1d, on_timeout: z}
  - {id: z, kind: end}
"""


class AsClass:
    @classmethod
    def document(cls):
        return DOCUMENT


@pytest.mark.parametrize("definition", [DOCUMENT, json.dumps(DOCUMENT), AsClass])
def test_a_definition_may_be_a_dict_text_or_a_class(definition):
    assert Sandbox(definition).start("w", {"n": 1}).output == {"n": 1}


def test_an_invalid_file_lists_every_problem_with_its_place(tmp_path):
    path = tmp_path / "w.yaml"
    path.write_text(BROKEN)
    with pytest.raises(Invalid) as refusal:
        Sandbox(path)
    assert refusal.value.__notes__[0].startswith(f"{path}:3:33: unknown_step: steps[0].next[0].to: ")
    assert any(note.startswith(f"{path}:4:36: schema: ") for note in refusal.value.__notes__)


@pytest.mark.parametrize(("definition", "hint"), [("flows/claim.yaml", "pass `Path"), (5, "a workflow class, not 5")])
def test_what_is_no_definition_is_named(definition, hint):
    with pytest.raises(TypeError, match=hint):
        Sandbox(definition)


def test_starting_an_unknown_workflow_suggests_the_close_one():
    with pytest.raises(Refused, match="Did you mean `claim`"):
        Sandbox(DOCUMENT | {"id": "claim"}).start("clam")


def test_input_that_is_not_json_is_refused_with_its_path():
    with pytest.raises(Invalid, match=r"input\.at: A datetime is not JSON"):
        Sandbox(DOCUMENT).start("w", {"at": datetime.now(UTC)})


def test_a_run_keeps_its_input_when_the_test_changes_the_dict():
    given = {"lines": [1]}
    run = Sandbox(DOCUMENT).start("w", given)
    given["lines"].append(2)
    assert run.output == {"lines": [1]}


def test_the_output_of_an_open_run_fails_the_test_and_says_what_the_run_waits_for():
    run = Sandbox(CHOICE).start("w")
    with pytest.raises(AssertionError, match="`a` waits for a task"):
        _ = run.output


def test_the_same_test_gives_the_same_ids():
    assert Sandbox(CHOICE).start("w").id == Sandbox(CHOICE).start("w").id


def test_a_month_of_daily_timers_fire_each_at_its_own_time():
    box = Sandbox("""
    id: w
    state: {at: []}
    steps: [{id: nap, kind: timer, duration: 1d, set: {at: "${ state.at + [now] }"}, next: nap}]
    """)
    run = box.start("w")
    box.advance("30d12h")
    assert (len(run.state["at"]), run.state["at"][0]) == (30, "2030-01-08T09:00:00Z")
    assert box.now == datetime(2030, 2, 6, 21, tzinfo=UTC)


def test_the_clock_moves_by_a_timedelta_to_a_moment_or_by_the_default_calendar():
    box = Sandbox(now="2030-12-22T09:00:00Z", calendars={"default": Calendar(country="DE")})
    box.advance(timedelta(days=1))
    box.advance(box.now + timedelta(days=1))
    box.advance("1 business day")
    assert box.now == datetime(2030, 12, 27, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("time", "cause"),
    [("-1h", "cannot go back"), (5, "has no unit"), (datetime.fromisoformat("2031-01-01"), "no offset")],
)
def test_a_move_of_the_clock_that_makes_no_sense_is_refused(time, cause):
    with pytest.raises(ValueError, match=cause):
        Sandbox().advance(time)


def test_a_workflow_that_continues_itself_for_ever_fails_the_test_instead_of_hanging_it():
    with pytest.raises(RuntimeError, match="`delay`"):
        Sandbox("id: w\nsteps: [{id: again, kind: continue_with, workflow: w}]").start("w")


def test_coverage_gathers_over_sandboxes_and_tells_edges_to_one_step_apart():
    coverage, left = Coverage(), []
    for outcome in ("no", "yes"):
        Sandbox(CHOICE, coverage=coverage).start("w").task().complete(outcome)
        left.append(coverage.untaken())
    assert left == [["w: a -> z (next[0])", "w: a -> z (on_timeout[0])"], ["w: a -> z (on_timeout[0])"]]


def test_coverage_is_shared_by_two_spellings_of_a_workflow_but_not_by_two_versions():
    box = Sandbox(CHOICE)
    box.publish(CHOICE + "# the same")
    box.start("w").task().complete("yes")
    assert len(box.coverage.untaken()) == 2
    box.publish(CHOICE.replace("1d", "2d"))
    assert len(box.coverage.untaken()) == 5
