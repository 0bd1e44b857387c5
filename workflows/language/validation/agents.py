"""Errors in how steps use agents."""

from collections.abc import Iterator

from workflows.language import action_classes
from workflows.language.model import Agent, AgentProfile
from workflows.language.problems import Problem
from workflows.language.validation.outline import Outline


def errors(outline: Outline) -> Iterator[Problem]:
    for path, step in outline.placed:
        if not isinstance(step, Agent) or not step.agent:
            continue
        if step.agent not in outline.agents:
            if "agents" not in outline.dropped:
                hint = outline.suggest(step.agent, outline.agents) or " Declare it under `agents`."
                yield Problem("unknown_agent", f"There is no agent `{step.agent}`.{hint}", (*path, "agent"))
        elif (changing := _changing(outline.agents[step.agent])) and not (
            step.approval or "approval" in outline.dropped
        ):
            message = (
                f"The agent `{step.agent}` can change things with {changing}, so this step needs an `approval`. "
                "If a tool only reads, give it `action_class: read`."
            )
            yield Problem("approval_required", message, (*path, "approval"))


def _changing(agent: AgentProfile) -> str:
    return ", ".join(
        f"`{name}`"
        for name, tool in agent.tools.items()
        if tool.tool and action_classes.of(tool.tool, tool.request, tool.action_class) != "read"
    )
