"""The `agent` step: a model's turns, and the tool calls that it asks for, one attempt after another.

The model only ever proposes. Its tool call is looked up among the declared ones, its arguments are checked, and the
request is rendered from the definition, which also decides whether a person must approve it. The conversation is
rows, which the worker reads to make an attempt; the snapshot only counts them.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from msgspec.structs import replace
from pydantic import Field

from workflows.engine import attempts, effects, keys, outcomes, records, waits
from workflows.engine.behaviour import Conversing
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import CallEnded, Event, TaskCompleted
from workflows.engine.machine import Machine
from workflows.engine.outcomes import Fault
from workflows.engine.snapshot import Conversation, Execution, Failure, Stage, Wait
from workflows.engine.tasks import open_task
from workflows.language import action_classes, escaping, fields
from workflows.language.classes import steps as blocks
from workflows.language.data import Json, JsonObject
from workflows.language.expressions import ExpressionError
from workflows.language.model import AgentProfile, Repeatable, Retry, Surroundings, TaskFields
from workflows.language.problems import Invalid, Problem, printable
from workflows.steps import agent_texts as texts

_LONGEST_REASON = 4_000


class Agent(Repeatable, Conversing):
    """Lets a model work with its tools until it has an answer."""

    WORK = ("input",)
    kind: Literal["agent"]
    agent: fields.LiteralName
    """Its id in `agents`."""
    input: Any = {}
    """What the model is given: text as it is, and anything else as JSON."""
    output_schema: fields.JsonSchema | None = None
    """With it, the answer is JSON that fits. Without it, the answer is text."""
    retry: Retry = Retry()
    """How transient errors are retried, for each turn and each tool call."""
    approval: TaskFields | None = None
    """A person must approve each tool call that is not `read`."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    """No further turn begins once the step has used this many tokens."""

    @property
    def agent_id(self) -> str:
        return self.agent

    @property
    def task_fields(self) -> TaskFields | None:
        return self.approval

    def describe_wait(self, wait: Wait) -> str:
        return f"the agent “{self.agent}”" if wait.reason == "call" else super().describe_wait(wait)

    def check(self, outline: Surroundings) -> Iterator[Problem]:
        if not self.agent:
            return
        if self.agent not in outline.agents:
            if "agents" not in outline.dropped:
                hint = outline.suggest(self.agent, outline.agents) or " Declare it under `agents`."
                yield Problem("unknown_agent", f"There is no agent `{self.agent}`.{hint}", ("agent",))
        elif (tools := _writers(outline.agents[self.agent])) and not (self.approval or "approval" in outline.dropped):
            message = (
                f"The agent `{self.agent}` can change things with {tools}, so this step needs an `approval`. "
                "If a tool only reads, give it `action_class: read`."
            )
            yield Problem("approval_required", message, ("approval",))

    def start(self, machine: Machine, execution: Execution) -> None:
        """Gives the model its instructions and input.

        An operator's retry keeps the conversation, and renews any limit that it has reached.
        """
        agent, value = machine.definition.agents[self.agent], Evaluator(machine, execution)
        instructions = value.optional("instructions", agent.instructions, texts.of)
        given = value.data("input", self.input)
        chat = execution.conversation = execution.conversation or Conversation()
        if _out_of_turns(chat, agent):
            _update(execution, turns_before=chat.turns)
        if _out_of_tokens(chat, self):
            _update(execution, tokens_before=chat.tokens)
        if (told := keys.digest([instructions, given])) != chat.told:
            _update(execution, told=told)
            if instructions:
                _add(machine, execution, kind="instructions", content=instructions)
            _add(machine, execution, kind="input", content=texts.of(given))
        records.save(machine, execution, "running", input=given)
        machine.goto(execution, Stage.CONVERSE)

    def resume(self, machine: Machine, execution: Execution, event: Event) -> None:
        if isinstance(event, TaskCompleted):
            _on_decided(machine, execution, event)
        else:
            assert isinstance(event, CallEnded)
            _on_ended(machine, execution, self, event)

    def converse(self, machine: Machine, execution: Execution) -> None:
        agent, chat = machine.definition.agents[self.agent], _conversation(execution)
        try:
            if limit := _limit_reached(chat, self, agent):  # first, since the model could read no further reply
                outcomes.fail(machine, execution, limit)
            elif late := execution.late_success:
                _reply(machine, execution, "succeeded", texts.result(late.result))
            elif chat.pending:
                _prepare_tool_call(machine, execution, self)
            else:
                model = Evaluator(machine, execution).typed("model", agent.model, fields.to_name)
                _add(machine, execution, kind="turn", turn=chat.turns + 1, name=model, connection=agent.connection)
                _go_on(machine, execution, Stage.ATTEMPT)
        except (ExpressionError, Fault):
            execution.stage = Stage.WORK  # where a retry starts the step's timeout afresh
            raise

    def on_late_call(self, machine: Machine, execution: Execution, event: CallEnded) -> None:
        """Keeps a tool call that succeeds while its step has an incident, so that a retry does not repeat it."""
        chat = _conversation(execution)
        is_current = chat.pending and chat.action_class and event.attempt == execution.attempts and not execution.asked
        if event.error is None and is_current and any(map(outcomes.is_stopped, (execution, machine.whole(execution)))):
            self.keep_result(machine, execution, event.result)

    def keep_result(self, machine: Machine, execution: Execution, result: Json) -> None:
        _keep_reply(machine, execution, "succeeded", texts.result(result))
        if outcomes.is_stopped(execution):
            records.save_incident(machine, execution, "open")


def _writers(agent: AgentProfile) -> str:
    """The names of the agent's tools that are not `read`, as a list for a message."""
    return ", ".join(
        f"`{name}`"
        for name, tool in agent.tools.items()
        if tool.tool and action_classes.of(tool.tool, tool.request, tool.action_class) != "read"
    )


def _limit_reached(chat: Conversation, step: Agent, agent: AgentProfile) -> Failure | None:
    used = {"turns": chat.turns, "tokens": chat.tokens}
    if _out_of_turns(chat, agent):
        message = f"The agent `{step.agent}` has no answer after turn {chat.turns:,}, the last that `max_turns` allows."
        return Failure("turn_limit", f"{message} A retry allows {agent.max_turns:,} more.", used)
    if _out_of_tokens(chat, step):
        message = f"The agent `{step.agent}` has no answer after {chat.tokens:,} tokens, and has reached `max_tokens`."
        return Failure("token_limit", f"{message} A retry allows {step.max_tokens:,} more.", used)
    return None


def _out_of_turns(chat: Conversation, agent: AgentProfile) -> bool:
    return chat.turns - chat.turns_before >= agent.max_turns


def _out_of_tokens(chat: Conversation, step: Agent) -> bool:
    return step.max_tokens is not None and chat.tokens - chat.tokens_before >= step.max_tokens


def _prepare_tool_call(machine: Machine, execution: Execution, step: Agent) -> None:
    """Checks the model's next tool call, and refuses it, asks for its approval or goes on to attempt it."""
    agent, number = machine.definition.agents[step.agent], _conversation(execution).pending[0]
    asked = machine.ask(effects.ReadToolCall(execution.id, number))
    name = asked["name"]
    if (tool := agent.tools.get(name)) is None:
        _reply(machine, execution, "refused", texts.unknown_tool(name, agent.tools))
        return
    try:
        arguments = texts.arguments(asked["arguments"], tool.parameters)
    except Invalid as misfit:
        _reply(machine, execution, "refused", texts.bad_arguments(misfit))
        return
    render = escaping.renderer(tool.tool, machine.definition.format)
    request = Evaluator(machine, execution, args=arguments).data("input", tool.request, render)
    action_class = action_classes.of(tool.tool, request, tool.action_class)
    exact = {"tool": tool.tool, "connection": tool.connection, "input": request}
    digest = keys.digest([number, exact])  # the same call, asked for again, needs an approval of its own
    if action_class == "read" or digest == execution.approved:
        records.save_message(machine, execution, **exact, action_class=action_class)
        _go_on(machine, execution, Stage.ATTEMPT)
    elif step.approval:
        about = {"agent": step.agent, "name": name, "arguments": arguments, "reason": asked["reason"]}
        task = open_task(machine, execution, step.approval, exact | about | {"action_class": action_class})
        records.save_message(
            machine, execution, **exact, action_class=action_class, status="waiting", approval={"task": str(task.id)}
        )
        execution.asked = digest
    else:
        message = f"The tool `{tool.tool}` is no longer `read`, and `{step.id}` has no `approval`."
        raise Fault("approval_required", message)
    _update(execution, action_class=action_class)


def _on_decided(machine: Machine, execution: Execution, event: TaskCompleted) -> None:
    waits.end(machine, execution)
    records.save_message(machine, execution, approval={"task": str(event.task), **event.result})
    if event.result["outcome"] == "approve":
        execution.approved, execution.asked = execution.asked, None
        _go_on(machine, execution, Stage.ATTEMPT)
    else:
        _reply(machine, execution, "rejected", texts.rejection(event.result["data"]))


def _on_ended(machine: Machine, execution: Execution, step: Agent, event: CallEnded) -> None:
    is_tool_call = bool(_conversation(execution).pending)
    waits.end(machine, execution)
    if event.error is None:
        records.resolve_incident(machine, execution)
        if is_tool_call:
            _reply(machine, execution, "succeeded", texts.result(event.result))
        else:
            _read_turn(machine, execution, step, event.result)
    elif attempts.try_again(machine, execution, event, step.retry):
        return
    elif late := execution.late_success:
        _reply(machine, execution, "succeeded", texts.result(late.result))
    elif is_tool_call and not event.transient and not execution.doubt:  # told of a failure, a model may ask again
        _reply(machine, execution, "failed", texts.tool_error(event.error))
    else:
        records.save_message(machine, execution, status="failed")
        outcomes.fail(machine, execution, event.error)


def _read_turn(machine: Machine, execution: Execution, step: Agent, turn: JsonObject) -> None:
    chat = _conversation(execution)
    content, usage, cut_off = turn["content"], turn["usage"], turn["finish_reason"] == "length"
    refusal = turn["refusal"] or (turn["finish_reason"] == "content_filter" and texts.FILTERED)
    _update(execution, turns=chat.turns + 1, tokens=chat.tokens + (usage["total_tokens"] if usage else 0))
    records.save_message(
        machine, execution, status="refused" if refusal else "succeeded", content=refusal or content, usage=usage
    )
    if refusal:
        outcomes.fail(machine, execution, Failure("model_refused", f"The model gave no answer: {printable(refusal)}"))
    elif cut_off:  # what it has of a tool call may still be JSON, and mean something else
        _correct(machine, execution, texts.CUT_OFF)
    elif turn["tool_calls"]:
        said = (content or "").strip() or turn["reasoning"]
        reason = printable(said, _LONGEST_REASON) if said else None
        shared = {"kind": "tool", "status": "pending", "turn": chat.turns + 1, "reason": reason}
        numbers = [
            _add(machine, execution, **shared, call_id=asked["id"], name=asked["name"], arguments=asked["arguments"])
            for asked in turn["tool_calls"]
        ]
        _update(execution, pending=tuple(numbers))
        _go_on(machine, execution, Stage.CONVERSE)
    else:
        try:
            answer = texts.answer(content or "", step.output_schema)
        except Invalid as misfit:
            _correct(machine, execution, texts.bad_answer(misfit, step.output_schema))
        else:
            outcomes.succeed(machine, execution, answer)


def _correct(machine: Machine, execution: Execution, complaint: str) -> None:
    _add(machine, execution, kind="correction", content=complaint)
    _go_on(machine, execution, Stage.CONVERSE)


def _reply(machine: Machine, execution: Execution, status: str, content: str) -> None:
    _keep_reply(machine, execution, status, content)
    _go_on(machine, execution, Stage.CONVERSE)


def _keep_reply(machine: Machine, execution: Execution, status: str, content: str) -> None:
    records.save_message(machine, execution, status=status, content=content)
    _update(execution, pending=_conversation(execution).pending[1:], action_class=None)
    execution.approved = execution.asked = execution.doubt = None


def _go_on(machine: Machine, execution: Execution, stage: Stage) -> None:
    """Goes to the stage with fresh retry counters, since each turn and each tool call has its own."""
    execution.failures = execution.losses = 0
    machine.goto(execution, stage)


def _add(machine: Machine, execution: Execution, **fields: Json) -> int:
    _update(execution, size=(number := _conversation(execution).size + 1))
    machine.emit(effects.SaveMessage(execution.id, number, fields))
    return number


def _update(execution: Execution, **changes: Json) -> None:
    execution.conversation = replace(_conversation(execution), **changes)


def _conversation(execution: Execution) -> Conversation:
    assert execution.conversation
    return execution.conversation


@dataclass(frozen=True, eq=False)
class AgentBlock(blocks.Repeatable):
    """Lets one of the class's `agents` work with its tools until it has an answer."""

    KIND = "agent"
    agent: str
    input: Json = None
    _: KW_ONLY
    output_schema: blocks.Schema | None = None
    retry: blocks.Retry | None = None
    approval: blocks.Approval | None = None
    max_tokens: int | None = None
