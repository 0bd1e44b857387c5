"""The `join` step. `engine.branches` decides when a run enters it, and in Python `Parallel` adds it."""

from typing import Literal

from workflows.engine.behaviour import Gateway


class Join(Gateway):
    """Where a fork's branches meet."""

    SHAPE = "invtrapezium"
    kind: Literal["join"]
    mode: Literal["all", "any"] = "all"
    """Wait for all the branches, or go on with the first and withdraw the others."""

    @property
    def join_mode(self) -> Literal["all", "any"]:
        return self.mode
