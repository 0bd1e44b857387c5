"""Wakeups: rows that say "look at this, then". They commit with the change that needs them, and are Celery's broker.

A wakeup is delivered at least once. It holds ids and a token, never state, and its handler deletes it in the
transaction that applies it. So a dead worker's work falls due again when its lease ends, and a stale wakeup changes
nothing.
"""

from workflows.bus.dispatch import Stale, finish
from workflows.bus.messages import CALLS, ENGINE, Claim, Wakeup
from workflows.bus.store import schedule

__all__ = ["CALLS", "ENGINE", "Claim", "Stale", "Wakeup", "finish", "schedule"]
