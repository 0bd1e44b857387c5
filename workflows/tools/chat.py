"""An agent's conversation, and the attempt that one of its messages stands for. Pure, for workers and the test kit."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID, uuid5

from workflows.language import data, model
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid
from workflows.steps.agent import Agent
from workflows.steps.call import Call

TOOL = "openai.chat"


@dataclass
class Message:
    """The instructions, the input, a turn of the model, a tool call with its reply, or a correction."""

    number: int
    kind: str
    status: str | None = None  # of a turn or a tool call
    content: str | None = None  # for a tool call, the reply that the model gets
    turn: int | None = None
    attempt: int | None = None  # the number of its latest one
    name: str | None = None  # the model, or the tool as the model named it
    usage: JsonObject | None = None
    call_id: str | None = None
    arguments: str | None = None  # as the model wrote them
    reason: str | None = None
    tool: str | None = None
    connection: str | None = None
    action_class: str | None = None
    input: Json = None
    approval: JsonObject | None = None


def plan(
    definition: model.Definition, step: Agent, step_key: UUID, messages: Sequence[Message], attempt: int
) -> tuple[Call, Json, str]:
    """The call that this attempt is, its input and its idempotency key.

    An attempt may find that it was withdrawn, and that a retry has given its message an input that nobody has approved
    yet. So it gets a call with no connection and no input, which fails without reaching anything.
    """
    current = next((each for each in messages if (each.attempt, each.status) == (attempt, "running")), None)
    if current is None:
        tool, given, key = TOOL, None, "withdrawn"
    elif current.kind == "tool":
        tool, given, key = str(current.tool), current.input, f"tool call {current.number}"
    else:
        earlier = [each for each in messages if each.number < current.number]
        tool, key = TOOL, f"turn {current.turn}"
        given = {"model": current.name, **_request(definition.agents[step.agent], step, earlier)}
    connection = current.connection if current else None
    changes = {"action_class": current.action_class if current and current.kind == "tool" else "read"}
    call = Call(id=step.id, kind="call", tool=tool, connection=connection, retry=step.retry)
    return call.model_copy(update=changes), given, str(uuid5(step_key, key))


def _request(agent: model.AgentProfile, step: Agent, messages: Sequence[Message]) -> JsonObject:
    request: JsonObject = {"messages": list(_wire(messages))}
    if agent.tools:
        request["tools"] = [_declared(name, tool) for name, tool in agent.tools.items()]
    if step.output_schema is not None:
        request["output_schema"] = step.output_schema
    return request | ({"options": agent.options} if agent.options else {})


def _declared(name: str, tool: model.AgentTool) -> JsonObject:
    described = {"description": tool.description} if tool.description else {}
    parameters = {"properties": {}, **(tool.parameters or {}), "type": "object"}
    return {"type": "function", "function": {"name": name, **described, "parameters": parameters}}


def _wire(messages: Sequence[Message]) -> Iterator[JsonObject]:
    """The messages as the API takes them. After a retry, the latest instructions and unanswered input count."""
    if instructions := [each.content for each in messages if each.kind == "instructions"]:
        yield {"role": "system", "content": instructions[-1]}
    said = [each for each in messages if each.kind != "instructions"]
    said = [each for each in said if each.kind != "turn" or each.status == "succeeded"]
    asked = defaultdict(list)
    for each in said:
        if each.kind == "tool":
            asked[each.turn].append(_call(each))
    for each, following in zip(said, [*said[1:], None], strict=True):
        if each.kind == "turn":
            calls = asked[each.turn]
            spoken = {"content": each.content, "tool_calls": calls} if calls else {"content": each.content or ""}
            yield {"role": "assistant", **spoken}
        elif each.kind == "tool":
            yield {"role": "tool", "tool_call_id": each.call_id, "content": each.content}
        elif not (following and each.kind == following.kind == "input"):
            yield {"role": "user", "content": each.content}


def _call(message: Message) -> JsonObject:
    """A tool call as the API takes it. A malformed name or arguments are replaced, or servers refuse the history."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", message.name or "_")[:64]
    try:
        arguments = message.arguments if isinstance(data.parse(message.arguments or ""), dict) else "{}"
    except Invalid:
        arguments = "{}"
    return {"id": message.call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
