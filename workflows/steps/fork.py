"""The `fork` step. `engine.branches` runs its branches, and in Python it is written as `Parallel`."""

from typing import Literal

from workflows.engine.behaviour import Gateway


class Fork(Gateway):
    """Takes every edge of `next` that holds, each as a branch."""

    SHAPE = "trapezium"
    FORKS = True
    kind: Literal["fork"]
