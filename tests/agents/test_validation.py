import json
import linecache

import pytest
from pydantic import BaseModel

from tests.agents.definitions import TOOLS, definition
from tests.language.helpers import codes
from workflows import sdk, tools
from workflows.language import action_classes
from workflows.language.validation import Catalog
from workflows.steps.parser import check, validate

CATALOG = Catalog(tools=["http.request", "own"], connections=["bank", "llm"])
AGENT = "agents.clerk"
NEEDS_APPROVAL = [("approval_required", "steps[0].approval")]


def problems(*arguments, **more):
    report = validate(definition(*arguments, **more), CATALOG)
    return codes(report.errors + report.warnings)


def only(tool):
    return {"tools": {"it": tool}}


def test_a_sound_agent_has_no_problem():
    assert problems() == []


def test_an_unknown_agent_gets_a_suggestion():
    (error,) = validate(definition().replace('"agent": "clerk"', '"agent": "clerc"'), CATALOG).errors
    assert (codes([error]), "`clerk`" in error.message) == ([("unknown_agent", "steps[0].agent")], True)


@pytest.mark.parametrize(
    ("tool", "needed"),
    [
        ({"tool": "http.request", "input": {"url": "http://a"}}, False),
        ({"tool": "http.request", "input": {"method": "get"}}, False),
        ({"tool": "http.request", "input": {"method": "POST"}}, True),
        ({"tool": "http.request", "input": {"method": "POST"}, "action_class": "read"}, False),
        ({"tool": "http.request", "input": {"method": "GET"}, "action_class": "write"}, True),
        ({"tool": "http.request", "input": {"method": "${ args.method }"}}, True),
        ({"tool": "http.request", "input": "${ args }", "connection": "bank"}, True),
        ({"tool": "own"}, True),
    ],
)
def test_a_step_needs_approval_if_a_tool_may_do_more_than_read(tool, needed):
    assert problems(only(tool), approval=None) == (NEEDS_APPROVAL if needed else [])


def test_a_python_tool_that_says_it_reads_needs_no_approval(monkeypatch):
    monkeypatch.setattr(tools, "TOOLS", {})
    monkeypatch.setattr(action_classes, "OWN", {})
    sdk.tool("own", action_class="read")(lambda *_: None)
    assert problems(only({"tool": "own"}), approval=None) == []


def test_every_mistake_in_an_agent_is_reported_at_once():
    broken = {
        "two words": TOOLS["lookup"],
        "a": {"tool": "http.reqest", "descripton": "", "connection": "bnk"},
        "b": {"tool": "own", "parameters": {"type": "string"}, "input": "${ state.nothing }"},
        "c": {"tool": "${ args.tool }"},
        "d": [],
    }
    found = problems({"max_turns": 0, "model": None, "options": {"stream": True}, "instructions": "${ args }"}, broken)
    assert sorted(found) == [
        ("bad_expression", f"{AGENT}.instructions"),
        ("schema", f"{AGENT}.max_turns"),
        ("schema", f"{AGENT}.model"),
        ("schema", f"{AGENT}.options.stream"),
        ("schema", f"{AGENT}.tools.a.descripton"),
        ("schema", f"{AGENT}.tools.b.parameters"),
        ("schema", f"{AGENT}.tools.c.tool"),
        ("schema", f"{AGENT}.tools.d"),
        ("schema", f"{AGENT}.tools.two words"),
        ("unknown_connection", f"{AGENT}.tools.a.connection"),
        ("unknown_tool", f"{AGENT}.tools.a.tool"),
        ("unknown_variable", f"{AGENT}.tools.b.input"),
    ]


@pytest.mark.parametrize("agents", [[], None, {"clerk": "gpt"}])
def test_agents_of_the_wrong_shape_are_one_mistake(agents):
    report = validate(json.dumps(json.loads(definition()) | {"agents": agents}), CATALOG)
    assert [error.code for error in report.errors] == ["schema"]


def test_args_exist_only_in_a_tools_input():
    assert problems(input="${ args.id }") == [("bad_expression", "steps[0].input")]


def test_an_argument_that_is_not_a_parameter_is_a_warning():
    tool = TOOLS["lookup"] | {"input": {"path": "/${ args.di }"}}
    assert problems(only(tool)) == [("unknown_variable", f"{AGENT}.tools.it.input.path")]


def test_an_agent_sees_the_item_only_if_its_steps_have_one():
    told = {"instructions": "Claim ${ index }"}
    assert problems(told, each={"items": [1]}) == []
    assert problems(told) == [("bad_expression", f"{AGENT}.instructions")]


def test_an_agent_cannot_undo_a_step():
    undo = {"id": "undo", "kind": "agent", "agent": "clerk", "approval": {"roles": ["leads"]}}
    assert problems(more=[undo], compensation="undo") == [("bad_compensation", "steps[0].compensation")]


class Payment(BaseModel):
    amount: float


class Triage(sdk.Workflow):
    id = "w"
    agents = {
        "clerk": sdk.AgentProfile(
            connection="llm", model="small", tools={"pay": sdk.AgentTool("own", parameters=Payment)}
        )
    }
    steps = (
        sdk.ForEach(
            [1], sdk.Agent("ask", "clerk", "${ item }", output_schema=Payment, approval=sdk.Approval(roles=["leads"]))
        ),
    )


def test_a_class_compiles_to_the_same_document():
    document = Triage.document()
    schema = document["steps"][0]["output_schema"]
    assert schema["required"] == ["amount"]
    assert document["agents"] == {
        "clerk": {"connection": "llm", "model": "small", "tools": {"pay": {"tool": "own", "parameters": schema}}}
    }
    assert document["steps"][0]["each"] == {"items": [1]}
    assert document["steps"][0]["approval"] == {"roles": ["leads"], "exclude_starter": True}


def test_a_classs_mistake_is_placed_at_its_tool():
    file, report = check(Triage, Catalog(tools=[]))
    line = linecache.getline(file, report.errors[0].line)
    assert line[report.errors[0].column - 1 :].startswith("sdk.AgentTool(")
