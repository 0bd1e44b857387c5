"""How each kind of trigger is made live. An app adds its kind with `register`, when Django starts."""

from datetime import datetime
from typing import Protocol

from workflows.errors import Refused
from workflows.models import TriggerRule
from workflows.publishing import catalog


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


class _NoIngress:
    """For event triggers, unless an app that receives events has registered."""

    def activate(self, rule: TriggerRule, since: datetime) -> None:
        name = rule.definition["connection"]
        if name not in catalog.connections(rule.tenant_id):
            raise Refused("unknown_connection", f"There is no connection `{name}`. Create it, and publish again.")
        raise Refused("no_ingress", f"The connection `{name}` cannot receive events.")

    def deactivate(self, rule: TriggerRule) -> None:
        """It never was live."""

    def is_live(self, rule: TriggerRule) -> bool:
        return False


_activators: dict[str, Activator] = {"event": _NoIngress()}


def register(kind: str, activator: Activator) -> None:
    _activators[kind] = activator


def of(rule: TriggerRule) -> Activator:
    return _activators[rule.kind]
