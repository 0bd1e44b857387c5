"""The one search box. Each source asks an index for whole values, or reads a bounded number of the latest rows."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Func, Q, QuerySet, TextField
from django.db.models.functions import Cast, Concat
from django.urls import reverse
from django.utils.http import urlencode

from workflows.errors import invalid
from workflows.models import DeadLetter, Incident, Run, Signal, StepRun, Timer, Wakeup, Workflow
from workflows.queries.paging import Among
from workflows.queries.runs import part_names

MOST_HITS = 20  # of each kind
LONGEST_TERM = 1_024
LATEST = 10_000  # how many rows are read for what no index can find
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ID_END, _ID_START = re.compile(r"(?:…|\.\.\.)?([0-9a-f]{8,12})"), re.compile(r"[0-9a-f]{8}[0-9a-f-]{0,27}")
_KEYS_READ = 200
_PARTS_VALUES = Func(
    "business_parts", template="jsonb_path_query_array(%(expressions)s, '$.*')::text", output_field=TextField()
)
_PARTS_OF_RUNS: dict[Any, str] = {
    StepRun: "a step run's id",
    Incident: "an incident's id",
    Timer: "a timer's id",
    Signal: "a signal's id",
    Wakeup: "a wakeup's id",
    DeadLetter: "a dead letter's id",
}


@dataclass(frozen=True)
class Term:
    text: str

    @property
    def ids(self) -> list[UUID]:
        """The ids in the term, so that a pasted URL or log line finds its rows."""
        with contextlib.suppress(ValueError):
            return [UUID(self.text)]
        return [UUID(found[0]) for found in _UUID.finditer(self.text)]

    def id_ends(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """The recent rows whose id ends with the term. Lists show only the end of an id."""
        if not (found := _ID_END.fullmatch(self.text.lower())):
            return rows.none()
        latest = rows.order_by("-id").values("id")[:LATEST]
        rows = rows.alias(text=Cast("id", TextField()))
        return rows.filter(Among("id", latest), text__endswith=found[1])


@dataclass(frozen=True)
class Hit:
    kind: str
    id: str
    title: str
    matched: str
    status: str
    at: datetime
    page: str  # its address in the portal
    run: UUID | None = None
    workflow: str | None = None
    more: str | None = None  # the query for the list of runs that matched in the same way


Source = Callable[[str, Term], Iterable[Hit]]  # it is given the tenant, and gives one kind of hit, the best first
sources: list[Source] = []  # filled by the other apps' `extensions.py`


def search(tenant: str, text: str) -> list[Hit]:
    if not 0 < len(text := text.strip()) <= LONGEST_TERM:
        raise invalid("q", f"Give from 1 to {LONGEST_TERM:,} characters to search for.")
    return [hit for source in (_runs, *sources, _workflows) for hit in _best(source(tenant, Term(text)))]


def _best(hits: Iterable[Hit]) -> Iterable[Hit]:
    best: dict[str, Hit] = {}
    for hit in hits:
        best.setdefault(hit.id, hit)
        if len(best) == MOST_HITS:
            break
    return best.values()


def _runs(tenant: str, term: Term) -> Iterator[Hit]:
    for matched, rows, more in chain(_by_id(tenant, term), _by_reference(tenant, term)):
        for run in rows[:MOST_HITS]:
            title = " · ".join(filter(None, (run.business_key, *(run.business_parts or {}).values()))) or str(run.id)
            page = reverse("admin:workflows_run_change", args=[run.id])
            yield Hit("run", str(run.id), title, matched, run.status, run.created_at, page, run.id, run.workflow, more)


_Way = tuple[str, QuerySet[Run], str | None]


def _by_id(tenant: str, term: Term) -> Iterator[_Way]:
    runs = Run.objects.of(tenant).order_by("-id")
    if ids := term.ids:
        yield "its id", runs.filter(id__in=ids), None
        for model, matched in _PARTS_OF_RUNS.items():
            yield matched, runs.filter(id__in=model.objects.of(tenant).filter(id__in=ids).values("run_id")), None
        keyed = StepRun.objects.of(tenant).filter(idempotency_key__in=ids)
        yield "a call's idempotency key", runs.filter(id__in=keyed.values("run_id")), None
    elif _ID_START.fullmatch(term.text.lower()) and len(digits := term.text.replace("-", "")) <= 32:
        yield "the start of its id", runs.filter(id__range=[UUID(digits.ljust(32, fill)) for fill in "0f"]), None
    yield "the end of its id", term.id_ends(runs), None


def _by_reference(tenant: str, term: Term) -> Iterator[_Way]:
    runs, names = Run.objects.of(tenant).order_by("-id"), part_names(tenant)
    yield "its business key", runs.filter(business_key=term.text), urlencode({"business_key": term.text})
    named, _, value = term.text.partition("=")
    parts = [(named.strip(), value.strip())] if named.strip() in names else []
    for name, wanted in parts + [(name, term.text) for name in names]:
        found = runs.filter(business_parts__contains={name: wanted})
        yield f"the part “{name}”", found, urlencode({f"part.{name}": wanted})
    for start in dict.fromkeys((term.text, term.text.upper())):
        # In any collation, the keys that begin with it are among the first that follow it in the index.
        following = runs.filter(business_key__gte=start).order_by("business_key").values("id")[:_KEYS_READ]
        found = runs.filter(Among("id", following), business_key__istartswith=start).order_by("business_key", "-id")
        yield "the start of its business key", found, None
    latest = runs.filter(Among("id", runs.values("id")[:LATEST]))
    latest = latest.alias(words=Concat("business_key", _PARTS_VALUES, output_field=TextField()))
    yield "a piece of its key or parts", latest.filter(words__icontains=term.text), None


def _workflows(tenant: str, term: Term) -> Iterator[Hit]:
    named = Q(slug__icontains=term.text) | Q(name__icontains=term.text)
    for each in (
        Workflow.objects.of(tenant).filter(named, deleted_at=None).defer("definition").order_by("slug")[:MOST_HITS]
    ):
        page = reverse("admin:workflows_workflow_change", args=[each.pk])
        yield Hit("workflow", each.slug, str(each), "its name", each.status, each.updated_at, page, None, each.slug)
