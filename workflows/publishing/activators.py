"""How each kind of trigger is made live. An app adds its kind with `register`, when Django starts."""

from datetime import datetime
from typing import Protocol

from workflows.models import TriggerRule


class Activator(Protocol):
    """Each method runs in the publication's transaction, and may use the ORM but not the network."""

    def activate(self, rule: TriggerRule, since: datetime) -> None:
        """Makes the trigger live as `rule.definition` says, from `since` on, whatever it was before.

        Raises `Refused` with the reason for the author if it cannot.
        """

    def deactivate(self, rule: TriggerRule) -> None:
        """Stops the trigger, if it is live."""

    def is_live(self, rule: TriggerRule) -> bool:
        """Whether all that `activate` sets up is in place."""


_activators: dict[str, Activator] = {}


def register(kind: str, activator: Activator) -> None:
    _activators[kind] = activator


def of(rule: TriggerRule) -> Activator:
    return _activators[rule.kind]
