import pytest

from workflows import tools
from workflows.testing import HOLD, PermanentError, Sandbox

TWO_CALLS = """
id: w
steps:
  - {id: first, kind: call, tool: bank.pay, connection: bank, input: {n: 1}, set: {a: "${ result }"}, next: second}
  - {id: second, kind: call, tool: bank.pay, input: {n: 2}, set: {b: "${ result }"}}
"""


@pytest.fixture
def box():
    return Sandbox(TWO_CALLS)


def test_outcomes_come_in_turn_and_the_last_repeats(box):
    box.mock("bank.pay", 1, [2, 3])
    assert [box.start("w").output for _ in range(2)] == [{"a": 1, "b": [2, 3]}, {"a": [2, 3], "b": [2, 3]}]


def test_a_mock_for_a_step_wins_over_the_tools(box):
    box.mock("bank.pay", "own", step="second")
    box.mock("bank.pay", "any")
    assert box.start("w").output == {"a": "any", "b": "own"}


def test_a_mock_for_a_step_that_does_not_call_the_tool_is_refused(box):
    with pytest.raises(LookupError, match="Did you mean `second`"):
        box.mock("bank.pay", 1, step="secnd")


def test_a_function_gets_the_input_and_the_context(box):
    box.mock("bank.pay", lambda given, context: [given["n"], context.attempt, context.run_id, context.connection])
    run = box.start("w")
    assert run.output == {"a": [1, 1, run.id, "bank"], "b": [2, 1, run.id, None]}


def test_a_function_that_changes_its_input_does_not_change_the_record(box):
    box.mock("bank.pay", lambda given, _: given.pop("n"))
    assert [call.input for call in box.start("w").calls] == [{"n": 1}, {"n": 2}]


def test_an_assertion_in_a_function_fails_the_test_and_not_the_call(box):
    def pay(input, context):
        assert input["n"] == 7, "the wrong sum"

    box.mock("bank.pay", pay)
    with pytest.raises(AssertionError, match="the wrong sum"):
        box.start("w")


@pytest.mark.parametrize(("error", "code"), [(PermanentError("no", "No."), "no"), (TimeoutError, "tool_error")])
def test_an_exception_or_its_class_is_raised(box, error, code):
    box.mock("bank.pay", error)
    run = box.start("w")
    box.advance("1m")
    assert run.incident().error["code"] == code


def test_a_tool_without_a_mock_is_an_error_even_if_it_is_registered(box, monkeypatch):
    monkeypatch.setitem(tools.TOOLS, "bank.pay", tools.Tool(lambda *_: "real"))
    box.mock("bank.pai", 1)
    with pytest.raises(LookupError, match=r"`first` calls `bank.pay`, which has no mock.*Did you mean `bank.pai`"):
        box.start("w")
    box.use_real("bank.pay")
    assert box.start("w").output == {"a": "real", "b": "real"}


def test_a_real_tool_must_be_registered(box):
    with pytest.raises(LookupError, match=r"No tool `nothing\.here` is registered"):
        box.use_real("nothing.here")


def test_a_function_may_hold_some_calls_and_each_is_finished_once(box):
    box.mock("bank.pay", lambda given, _: HOLD if given["n"] == 2 else "quick")
    run = box.start("w")
    call = run.held()
    assert (run.status, call.step) == ("running", "second")
    call.finish("slow")
    assert run.output == {"a": "quick", "b": "slow"}
    with pytest.raises(LookupError, match="not in flight"):
        call.finish("again")


def test_a_call_that_timed_out_is_still_held_beside_its_retry(box):
    box.mock("bank.pay", HOLD)
    run = box.start("w")
    box.advance("40s")
    with pytest.raises(LookupError, match="found 2"):
        run.held("first")
