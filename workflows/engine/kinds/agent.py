"""`agent`: a model's turns, and the tool calls that it asks for, one attempt after another.

The model only ever proposes. Its tool call is looked up among the declared ones, its arguments are checked, and the
request is rendered from the definition, which also decides whether a person must approve it. The conversation is
rows, which the worker reads to make an attempt; the snapshot only counts them.
"""

from msgspec.structs import replace

from workflows.engine import effects, keys, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import CallEnded, TaskCompleted
from workflows.engine.kinds import agent_texts as texts
from workflows.engine.kinds import call
from workflows.engine.kinds.task import open_task
from workflows.engine.machine import Machine
from workflows.engine.outcomes import Fault
from workflows.engine.snapshot import Conversation, Execution, Failure, Stage
from workflows.language import action_classes, escaping, fields
from workflows.language.data import Json, JsonObject
from workflows.language.expressions import ExpressionError
from workflows.language.model import Agent, AgentProfile
from workflows.language.problems import Invalid, printable

_LONGEST_REASON = 4_000


def start(m: Machine, execution: Execution, step: Agent) -> None:
    """Also after an operator's retry, which keeps the conversation, and renews a limit that it has reached."""
    agent, value = m.definition.agents[step.agent], Evaluator(m, execution)
    instructions, given = value.optional("instructions", agent.instructions, texts.of), value.data("input", step.input)
    talk = execution.conversation = execution.conversation or Conversation()
    if _out_of_turns(talk, agent):
        _update(execution, turns_before=talk.turns)
    if _out_of_tokens(talk, step):
        _update(execution, tokens_before=talk.tokens)
    if (told := keys.digest([instructions, given])) != talk.told:
        _update(execution, told=told)
        if instructions:
            _add(m, execution, kind="instructions", content=instructions)
        _add(m, execution, kind="input", content=texts.of(given))
    records.save(m, execution, "running", input=given)
    m.goto(execution, Stage.CONVERSE)


def converse(m: Machine, execution: Execution) -> None:
    step, agent, talk = _parts(m, execution)
    try:
        if limit := _limit_reached(talk, step, agent):  # before the tool calls, whose replies the model could not read
            outcomes.fail(m, execution, limit)
        elif (late := execution.doubt) and late.error is None:
            _reply(m, execution, "succeeded", texts.result(late.result))
        elif talk.pending:
            _take_up_tool_call(m, execution, m.ask(effects.ReadToolCall(execution.id, talk.pending[0])))
        else:
            model = Evaluator(m, execution).typed("model", agent.model, fields.to_name)
            _add(m, execution, kind="turn", turn=talk.turns + 1, name=model, connection=agent.connection)
            _go_on(m, execution, Stage.ATTEMPT)
    except (ExpressionError, Fault):
        execution.stage = Stage.WORK  # where a retry starts the step's timeout afresh
        raise


def _limit_reached(talk: Conversation, step: Agent, agent: AgentProfile) -> Failure | None:
    used = {"turns": talk.turns, "tokens": talk.tokens}
    if _out_of_turns(talk, agent):
        message = f"The agent `{step.agent}` has no answer after turn {talk.turns:,}, the last that `max_turns` allows."
        return Failure("turn_limit", f"{message} A retry allows {agent.max_turns:,} more.", used)
    if _out_of_tokens(talk, step):
        message = f"The agent `{step.agent}` has no answer after {talk.tokens:,} tokens, and has reached `max_tokens`."
        return Failure("token_limit", f"{message} A retry allows {step.max_tokens:,} more.", used)
    return None


def _out_of_turns(talk: Conversation, agent: AgentProfile) -> bool:
    return talk.turns - talk.turns_before >= agent.max_turns


def _out_of_tokens(talk: Conversation, step: Agent) -> bool:
    return step.max_tokens is not None and talk.tokens - talk.tokens_before >= step.max_tokens


def _take_up_tool_call(m: Machine, execution: Execution, asked: JsonObject) -> None:
    step, agent, talk = _parts(m, execution)
    name = asked["name"]
    if (tool := agent.tools.get(name)) is None:
        _reply(m, execution, "refused", texts.unknown_tool(name, agent.tools))
        return
    try:
        arguments = texts.arguments(asked["arguments"], tool.parameters)
    except Invalid as misfit:
        _reply(m, execution, "refused", texts.bad_arguments(misfit))
        return
    render = escaping.renderer(tool.tool, m.definition.format)
    request = Evaluator(m, execution, args=arguments).data("input", tool.request, render)
    action_class = action_classes.of(tool.tool, request, tool.action_class)
    exact = {"tool": tool.tool, "connection": tool.connection, "input": request}
    digest = keys.digest([talk.pending[0], exact])  # the same call, asked for again, needs an approval of its own
    if action_class == "read" or digest == execution.approved:
        records.save_message(m, execution, **exact, action_class=action_class)
        _go_on(m, execution, Stage.ATTEMPT)
    elif step.approval:
        about = {"agent": step.agent, "name": name, "arguments": arguments, "reason": asked["reason"]}
        task = open_task(m, execution, step.approval, exact | about | {"action_class": action_class})
        records.save_message(
            m, execution, **exact, action_class=action_class, status="waiting", approval={"task": str(task.id)}
        )
        execution.asked = digest
    else:
        message = f"The tool `{tool.tool}` is no longer `read`, and `{step.id}` has no `approval`."
        raise Fault("approval_required", message)
    _update(execution, action_class=action_class)


def attempt(m: Machine, execution: Execution) -> None:
    records.save_message(m, execution, status="running", attempt=execution.attempts + 1)
    call.attempt(m, execution)


def on_decided(m: Machine, execution: Execution, event: TaskCompleted) -> None:
    m.accept(execution.step)
    waits.end(m, execution)
    records.save_message(m, execution, approval={"task": str(event.task), **event.result})
    if event.result["outcome"] == "approve":
        execution.approved, execution.asked = execution.asked, None
        _go_on(m, execution, Stage.ATTEMPT)
    else:
        _reply(m, execution, "rejected", texts.rejection(event.result["data"]))


def on_ended(m: Machine, execution: Execution, event: CallEnded) -> None:
    step, _, talk = _parts(m, execution)
    m.accept(execution.step)
    waits.end(m, execution)
    if event.error is None:
        records.resolve_incident(m, execution)
        if talk.pending:
            _reply(m, execution, "succeeded", texts.result(event.result))
        else:
            _read_turn(m, execution, event.result)
    elif call.try_again(m, execution, event, step.retry):
        return
    elif (late := execution.doubt) and late.error is None:
        _reply(m, execution, "succeeded", texts.result(late.result))
    elif talk.pending and not event.transient and not execution.doubt:  # told of a failure, a model may ask again
        _reply(m, execution, "failed", texts.tool_error(event.error))
    else:
        records.save_message(m, execution, status="failed")
        outcomes.fail(m, execution, event.error)


def on_late(m: Machine, execution: Execution, event: CallEnded) -> None:
    """A tool call that succeeds while its step stands in an incident is kept, so that a retry does not repeat it."""
    talk = _talk(execution)
    is_current = talk.pending and talk.action_class and event.attempt == execution.attempts and not execution.asked
    if event.error is None and is_current and any(map(outcomes.is_stopped, (execution, m.whole(execution)))):
        keep_result(m, execution, event.result)


def keep_result(m: Machine, execution: Execution, result: Json) -> None:
    """For a tool call whose result comes by another way than the attempt that the step waits for."""
    _keep_reply(m, execution, "succeeded", texts.result(result))
    if outcomes.is_stopped(execution):
        records.save_incident(m, execution, "open")


def _read_turn(m: Machine, execution: Execution, turn: JsonObject) -> None:
    step, _, talk = _parts(m, execution)
    content, usage, cut_off = turn["content"], turn["usage"], turn["finish_reason"] == "length"
    refusal = turn["refusal"] or (turn["finish_reason"] == "content_filter" and texts.FILTERED)
    _update(execution, turns=talk.turns + 1, tokens=talk.tokens + (usage["total_tokens"] if usage else 0))
    records.save_message(
        m, execution, status="refused" if refusal else "succeeded", content=refusal or content, usage=usage
    )
    if refusal:
        outcomes.fail(m, execution, Failure("model_refused", f"The model gave no answer: {printable(refusal)}"))
    elif cut_off:  # what it has of a tool call may still be JSON, and mean something else
        _correct(m, execution, texts.CUT_OFF)
    elif turn["tool_calls"]:
        said = (content or "").strip() or turn["reasoning"]
        reason = printable(said, _LONGEST_REASON) if said else None
        shared = {"kind": "tool", "status": "pending", "turn": talk.turns + 1, "reason": reason}
        numbers = [
            _add(m, execution, **shared, call_id=asked["id"], name=asked["name"], arguments=asked["arguments"])
            for asked in turn["tool_calls"]
        ]
        _update(execution, pending=tuple(numbers))
        _go_on(m, execution, Stage.CONVERSE)
    else:
        try:
            answer = texts.answer(content or "", step.output_schema)
        except Invalid as misfit:
            _correct(m, execution, texts.bad_answer(misfit, step.output_schema))
        else:
            outcomes.succeed(m, execution, answer)


def _correct(m: Machine, execution: Execution, complaint: str) -> None:
    _add(m, execution, kind="correction", content=complaint)
    _go_on(m, execution, Stage.CONVERSE)


def _reply(m: Machine, execution: Execution, status: str, content: str) -> None:
    _keep_reply(m, execution, status, content)
    _go_on(m, execution, Stage.CONVERSE)


def _keep_reply(m: Machine, execution: Execution, status: str, content: str) -> None:
    records.save_message(m, execution, status=status, content=content)
    _update(execution, pending=_talk(execution).pending[1:], action_class=None)
    execution.approved = execution.asked = execution.doubt = None


def _go_on(m: Machine, execution: Execution, stage: Stage) -> None:
    """Each turn and each tool call has a set of attempts of its own."""
    execution.failures = execution.losses = 0
    m.goto(execution, stage)


def _add(m: Machine, execution: Execution, **fields: Json) -> int:
    _update(execution, size=(number := _talk(execution).size + 1))
    m.emit(effects.SaveMessage(execution.id, number, fields))
    return number


def _update(execution: Execution, **changes: Json) -> None:
    execution.conversation = replace(_talk(execution), **changes)


def _talk(execution: Execution) -> Conversation:
    assert execution.conversation
    return execution.conversation


def _parts(m: Machine, execution: Execution) -> tuple[Agent, AgentProfile, Conversation]:
    step = m.step(execution)
    assert isinstance(step, Agent)
    return step, m.definition.agents[step.agent], _talk(execution)
