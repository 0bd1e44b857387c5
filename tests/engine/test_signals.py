import pytest

from tests.engine.harness import sandbox, start
from workflows.testing import Refused

KEYED = '- {id: hear, kind: signal, signal: paid, key: "${ input.key }", set: {got: "${ result }"}}'
TWICE = """
- {id: first, kind: task, next: one}
- {id: one, kind: signal, signal: paid, set: {one: "${ result }"}, next: two}
- {id: two, kind: signal, signal: paid, set: {two: "${ result }"}}
"""


def test_a_callback_that_lands_just_before_the_wait_is_matched():
    box = sandbox("- {id: nap, kind: timer, duration: 1s, next: hear}\n" + KEYED)
    direct, keyed = box.start("w", {"key": "A"}), box.start("w", {"key": "B"})
    box.advance("995ms")
    direct.signal("paid", 1)
    box.signal("paid", 2, key="B")
    box.advance("5ms")
    assert (direct.output, keyed.output) == ({"got": 1}, {"got": 2})


def test_early_signals_are_consumed_oldest_first():
    run = start(TWICE)
    for name, payload in (("other", 0), ("paid", 1), ("paid", 2), ("paid", 3)):
        run.signal(name, payload)
    run.task().complete()
    assert run.output == {"one": 1, "two": 2}


def test_a_signal_is_consumed_once():
    run = start(TWICE)
    run.signal("paid", 1)
    run.task().complete()
    assert (run.state, run.waiting_on[0]["step"], run.waiting_on[0]["signal"]) == ({"one": 1}, "two", "paid")


def test_of_two_steps_in_a_run_the_one_that_has_waited_longest_gets_the_signal():
    box = sandbox("""
    - {id: split, kind: fork, next: [nap, early]}
    - {id: nap, kind: timer, duration: 1h, next: late}
    - {id: late, kind: signal, signal: go, set: {late: true}}
    - {id: early, kind: signal, signal: go, set: {early: true}}
    """)
    run = box.start("w")
    box.advance("1h")
    run.signal("go")
    assert (run.state, run.status) == ({"early": True}, "waiting")


def test_a_signal_by_key_goes_to_the_longest_waiting_step_with_that_name_and_key():
    box = sandbox(KEYED)
    runs = [box.start("w", {"key": key}) for key in ("B", "A", "A")]
    box.signal("refunded", key="A")
    box.signal("paid", key="A")
    assert [run.status for run in runs] == ["waiting", "completed", "waiting"]


def test_a_signal_by_key_does_not_match_a_step_without_one():
    box = sandbox("- {id: hear, kind: signal, signal: paid}")
    run = box.start("w", business_key="A")
    box.signal("paid", key="A")
    assert run.status == "waiting"


@pytest.mark.parametrize(
    ("options", "later", "status"),
    [
        ({}, "6d23h", "completed"),
        ({}, "7d", "waiting"),
        ({"ttl": "1h"}, "59m", "completed"),
        ({"ttl": "1h"}, "1h", "waiting"),
    ],
)
def test_a_signal_by_key_is_kept_until_its_ttl_ends(options, later, status):
    box = sandbox(KEYED)
    box.signal("paid", key="A", **options)
    box.advance(later)
    assert box.start("w", {"key": "A"}).status == status


def test_a_wait_that_was_withdrawn_takes_no_signal_from_the_next():
    box = sandbox(KEYED)
    box.start("w", {"key": "A"}).cancel()
    box.signal("paid", 1, key="A")
    assert box.start("w", {"key": "A"}).output == {"got": 1}


def test_a_null_key_opens_an_incident_instead_of_waiting_for_nothing():
    assert start(KEYED, key=None).incident().error["code"] == "expression_error"


def test_a_run_that_has_ended_refuses_a_signal():
    with pytest.raises(Refused) as refusal:
        start("- {id: a, kind: end}").signal("paid")
    assert refusal.value.code == "run_ended"
