"""Workflows written as Python classes. They compile to the same canonical document as YAML, through one validator."""

from workflows.language.classes.agents import AgentProfile, AgentTool
from workflows.language.classes.blocks import Block, Branch, GoTo, If, Parallel, Repeat, Switch
from workflows.language.classes.discovery import discover
from workflows.language.classes.steps import (
    Agent,
    Approval,
    Call,
    Commit,
    Compensate,
    ContinueWith,
    Decide,
    End,
    Fail,
    ForEach,
    Set,
    Signal,
    Subworkflow,
    Task,
    Timer,
)
from workflows.language.classes.triggers import OnEvent, OnSchedule
from workflows.language.classes.workflow import Workflow, check

__all__ = [
    "Agent",
    "AgentProfile",
    "AgentTool",
    "Approval",
    "Block",
    "Branch",
    "Call",
    "Commit",
    "Compensate",
    "ContinueWith",
    "Decide",
    "End",
    "Fail",
    "ForEach",
    "GoTo",
    "If",
    "OnEvent",
    "OnSchedule",
    "Parallel",
    "Repeat",
    "Set",
    "Signal",
    "Subworkflow",
    "Switch",
    "Task",
    "Timer",
    "Workflow",
    "check",
    "discover",
]
