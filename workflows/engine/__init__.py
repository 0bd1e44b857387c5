"""The interpreter: `advance(release, snapshot, event, now) -> (snapshot, effects)`.

It is pure. The same arguments give the same ids, jitter and effects, so the workers, the test kit and a replay agree.

What it must read from outside the snapshot (a list's items, a stored signal, whether a child could start) it asks for:
its last effect is then a `Question`, and its caller must give it `Answered` next, in the same transaction.
"""

from workflows.engine.interpreter import advance
from workflows.engine.machine import Refused

__all__ = ["Refused", "advance"]
