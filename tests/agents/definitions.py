"""One workflow with an agent, which each test varies."""

import json

AMOUNT = {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number", "maximum": 1000}}}
DECISION = {"type": "object", "required": ["pay"], "properties": {"pay": {"type": "boolean"}}}
TOOLS = {
    "lookup": {
        "description": "Finds a claim.",
        "parameters": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}},
        "tool": "http.request",
        "connection": "bank",
        "input": {"path": "/claims/${ args.id }"},
    },
    "pay": {
        "parameters": AMOUNT,
        "tool": "http.request",
        "connection": "bank",
        "input": {"method": "POST", "path": "/payments", "json": {"amount": "${ args.amount }", "to": "${ state.to }"}},
    },
}


def definition(agent=None, tools=None, more=(), **step):
    """A field that is given as None is left out."""
    profile = {"connection": "llm", "model": "small", "instructions": "Triage claims.", "tools": TOOLS | (tools or {})}
    approval = {"roles": ["leads"], "exclude_starter": False}
    ask = {"id": "ask", "kind": "agent", "agent": "clerk", "input": "${ state.text }", "approval": approval}
    steps = [ask | {"set": {"answer": "${ result }"}} | step, *more]
    document = {
        "id": "w",
        "state": {"to": "main", "text": "A burst pipe."},
        "agents": {"clerk": _given(profile | (agent or {}))},
        "steps": [_given(each) for each in steps],
    }
    return json.dumps(document)


def _given(fields):
    return {name: value for name, value in fields.items() if value is not None}
