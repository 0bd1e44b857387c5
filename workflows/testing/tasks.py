"""Tasks and approvals, with the inbox's rules on who may complete one, and with what."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from workflows.engine import Refused, effects, events
from workflows.engine.tasks import GUEST, guest_name
from workflows.language import task_data
from workflows.language.data import Json, JsonObject, type_name
from workflows.language.problems import Invalid, Problem, did_you_mean
from workflows.language.python_data import as_json


@dataclass(eq=False)
class Task:
    step: str
    index: int | None
    title: str
    priority: int
    payload: Json
    defaults: JsonObject
    outcomes: list[str]
    roles: list[str]  # the effective ones
    assignee: str | None
    guest: str | None  # their address
    due: datetime | None
    approves: JsonObject | None  # for an approval: the tool, connection and exact input of the call
    _act: Callable[[events.Event], None] = field(repr=False)  # gives its run an event
    _members: Mapping[str, Collection[str]] | None = field(repr=False)
    _tasks_of_run: Collection["Task"] = field(repr=False)
    _opened: effects.OpenTask = field(repr=False)
    reminders: int = 0
    _closed_as: str | None = field(default=None, repr=False)
    _actors: tuple[str, ...] = field(default=(), repr=False)

    @property
    def status(self) -> str:
        return self._closed_as or ("assigned" if self.assignee else "open")

    @property
    def form(self) -> JsonObject | None:
        """With the choices that the run gave it."""
        return self._opened.form

    @property
    def _holder(self) -> str | None:
        return guest_name(self.guest) if self.guest else self.assignee

    def complete(
        self,
        outcome: str | None = None,
        data: JsonObject | None = None,
        *,
        by: str | None = None,
        on_behalf_of: str | None = None,
    ) -> None:
        """Completes it as `by`: by default its guest or assignee, or else `tester`. It raises as the inbox refuses."""
        if self._closed_as:
            raise Refused("task_closed", f"The task `{self.step}` is no longer open: it was {self._closed_as}.")
        by = self._canonical_name(by or self._holder or "tester")
        on_behalf_of = on_behalf_of and self._canonical_name(on_behalf_of)
        actors = (by, on_behalf_of) if on_behalf_of else (by,)
        if self._holder not in (None, *actors):
            raise Refused("not_eligible", f"The task `{self.step}` is assigned to {self._holder}, not to {by}.")
        for actor in actors:
            if obstacle := self._obstacle(actor):
                raise Refused("not_eligible", obstacle)
        outcome = self._accept_outcome(outcome)
        accepted = self._accept_data(outcome, {} if data is None else data)
        result = {"outcome": outcome, "data": accepted, "completed_by": by, "on_behalf_of": on_behalf_of}
        self._closed_as, self._actors = "completed", actors
        self._act(events.TaskCompleted(self._opened.step_run, self._opened.id, result))

    def assign(self, username: str) -> None:
        """Assigns it as an operator would. Raises `Refused` for someone who is not eligible."""
        if obstacle := self._obstacle(username := self._canonical_name(username)):
            raise Refused("not_eligible", obstacle)
        self.assignee, self.guest = username, None

    def _canonical_name(self, name: str) -> str:
        """The name in its member's letter case. Without a list of members, the run's first spelling counts."""
        known = self._members
        met = (person for task in self._tasks_of_run for person in (*task._actors, task.assignee) if person)
        alike = [each for each in (met if known is None else known) if each.casefold() == name.casefold()]
        return name if name in alike or not alike else alike[0]

    def _obstacle(self, person: str) -> str | None:
        members = None if self.guest and person.startswith(GUEST) else self._members
        cannot = f"{person} cannot work the task `{self.step}`"
        if members is not None and person not in members:
            return f"{cannot}: there is no such member.{did_you_mean(person, members)}"
        if members is not None and self.roles and not set(self.roles) & set(members[person]):
            return f"{cannot}: it needs one of the roles {', '.join(self.roles)}."
        if person.casefold() in map(str.casefold, self._opened.exclude):
            return f"{cannot}: it excludes them."
        for other in self._tasks_of_run if self._opened.distinct_from else ():
            if other.step in self._opened.distinct_from and person in other._actors:
                return f"{cannot}: it must be someone other than who completed `{other.step}`."
        return None

    def _accept_outcome(self, outcome: str | None) -> str:
        if outcome is None and len(self.outcomes) == 1:
            return self.outcomes[0]
        if outcome is None or outcome not in self.outcomes:
            message = f"The task `{self.step}` needs one of the outcomes {', '.join(self.outcomes)}, not {outcome!r}."
            raise Invalid(Problem("unknown_outcome", message, ("outcome",)))
        return outcome

    def _accept_data(self, outcome: str, data: Json) -> Json:
        data = as_json(data, ("data",))
        if not isinstance(data, dict):
            raise Invalid(Problem("type", f"A task's data is an object, not {type_name(data)}.", ("data",)))
        forms = (self._opened.form, self._opened.outcome_forms.get(outcome))
        return copy.deepcopy(task_data.accept(forms, self._opened.defaults, data))
