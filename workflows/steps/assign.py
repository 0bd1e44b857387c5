"""The `assign` step. It has no work of its own, and exists for its `set`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workflows.engine.behaviour import PassThrough
from workflows.language.classes import steps as blocks
from workflows.language.data import Json


class Assign(PassThrough):
    """Sets state."""

    kind: Literal["assign"]


@dataclass(frozen=True, eq=False)
class SetBlock(blocks.Step):
    """Sets state."""

    KIND = "assign"
    set: Mapping[str, Json] = field()
