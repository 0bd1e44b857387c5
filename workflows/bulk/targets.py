"""What a bulk action can act on, and which of those rows a filter means."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import QueryDict
from django_filters import FilterSet, MultipleChoiceFilter

from workflows.errors import Invalid
from workflows.language.problems import Problem, did_you_mean, printable
from workflows.models import DeadLetter, Incident, Run
from workflows.queries.incidents import DeadLetterFilter, IncidentFilter
from workflows.queries.runs import RunFilter

Filter = dict[str, list[str]]  # as in a query string


@dataclass(frozen=True)
class Target:
    model: type[Run | Incident | DeadLetter]
    filters: type[FilterSet]
    run_field: str = "run_id"
    oldest_first: str = "id"
    in_batches: bool = False  # rows may share a transaction, because acting on one changes no other existing run

    def matching(self, tenant: str, wanted: Filter) -> QuerySet[Any]:
        """The rows that match. Unknown or empty filters are refused, since ignoring one would select every row."""
        faults = {name: fault for name, values in wanted.items() if (fault := self._fault(name, values))}
        query = QueryDict(mutable=True)
        for name, values in wanted.items():
            query.setlist(name, values)
        filters = self.filters(query, self.model.objects.of(tenant))
        if faults := faults or {name: " ".join(errors) for name, errors in filters.errors.items()}:
            raise Invalid(*(Problem("invalid", printable(faults[name]), ("filter", name)) for name in faults))
        rows: QuerySet[Any] = filters.qs
        return rows.filter(id__in=wanted["id"]) if "id" in wanted else rows

    def _fault(self, name: str, values: list[str]) -> str | None:
        known = self.filters.base_filters
        if name not in known and name != "id" and not name.startswith(getattr(self.filters, "prefixes", ())):
            return f"There is no such filter.{did_you_mean(name, known)}"
        if not values or not all(value.strip() for value in values):
            return "It cannot be empty. To act on all rows, leave it out."
        if name == "id":
            return None if all(map(_is_uuid, values)) else "Each id must be a UUID."
        if len(values) > 1 and not isinstance(known.get(name), MultipleChoiceFilter):
            return "It takes one value."
        return None


def _is_uuid(text: str) -> bool:
    try:
        UUID(text)
    except ValueError:
        return False
    return True


TARGETS = {
    "runs": Target(Run, RunFilter, run_field="id"),
    "incidents": Target(Incident, IncidentFilter, in_batches=True),
    "dead-letters": Target(DeadLetter, DeadLetterFilter, oldest_first="created_at"),
}
