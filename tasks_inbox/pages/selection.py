"""Which tasks a list shows, and in what order. The task page carries the same query, for "next" and "back"."""

from datetime import timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import F, Func, Q, QuerySet, TextField
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tasks_inbox.models import IS_ACTIVE, Task
from tasks_inbox.tasks.eligibility import Person, overdue

HIGH_PRIORITY = 70
MOST_COUNTED = 999  # an exact count of a huge queue would cost more than the page, and tell nobody more
TABS = {"todo": _("To do"), "mine": _("Mine"), "teams": _("My teams"), "overdue": _("Overdue"), "done": _("Done")}
TABS["aside"] = _("Aside")
_ORDERS = {
    "": ("-priority", "due_at", "id"),
    "due": ("due_at", "-priority", "id"),
    "oldest": ("id",),
    "newest": ("-id",),
}


class _Query(forms.Form):
    """The list's query parameters. Invalid ones are ignored."""

    tab = forms.ChoiceField(choices=list(TABS.items()), required=False)
    q = forms.CharField(required=False)
    workflow = forms.CharField(required=False)
    role = forms.CharField(required=False)
    only = forms.ChoiceField(
        required=False,
        choices=[
            ("", _("Any urgency")),
            ("high", _("High priority")),
            ("today", _("Due by tonight")),
            ("week", _("Due within 7 days")),
        ],
    )
    order = forms.ChoiceField(
        required=False,
        choices=[
            ("", _("By priority")),
            ("due", _("By due date")),
            ("oldest", _("Oldest first")),
            ("newest", _("Newest first")),
        ],
    )
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)


class Selection:
    def __init__(self, person: Person, query: QueryDict) -> None:
        self.person, self.form = person, _Query(query)
        self.form.is_valid()
        self.asked: dict[str, Any] = {name: value for name, value in self.form.cleaned_data.items() if value}
        self.tab: str = self.asked.get("tab", "todo")
        self.page: int = self.asked.get("page", 1)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.asked.keys() - {"tab", "order", "page", *(["only"] if self.tab == "done" else [])})

    def query(self, **changes: object) -> str:
        asked = {name: value for name, value in (self.asked | changes).items() if value}
        return f"?{urlencode(asked)}" if asked else ""

    def tasks(self) -> QuerySet[Task]:
        order = ("-ended_at", "-id") if self.tab == "done" else _ORDERS[self.asked.get("order", "")]
        return self._listed(self.tab).order_by(*order)

    def elsewhere(self) -> list[tuple[str, QuerySet[Task]]]:
        """What a search finds beyond this list, under headings, so that nobody must guess which list has a case."""
        if "q" not in self.asked or self.page > 1:
            return []
        others = self._narrowed.filter(self.person.involved).exclude(id__in=self._listed(self.tab).values("id"))
        return [
            (str(_("Open tasks in other lists")), others.filter(IS_ACTIVE).order_by("-id")),
            (str(_("Completed tasks")), others.filter(status="completed").order_by("-ended_at", "-id")),
        ]

    def count(self, tab: str) -> int:
        """Counts the tasks, but stops at one more than `MOST_COUNTED`."""
        return self._listed(tab).values("id")[: MOST_COUNTED + 1].count()

    def _listed(self, tab: str) -> QuerySet[Task]:
        """A tab's tasks. Done offers no filter for urgency, so none applies to it."""
        midnight = timezone.localtime(self.person.now).replace(hour=0, minute=0, second=0, microsecond=0)
        urgent = {
            "high": Q(priority__gte=HIGH_PRIORITY),
            "today": Q(due_at__lt=midnight + timedelta(days=1)),
            "week": Q(due_at__lt=self.person.now + timedelta(days=7)),
        }
        tasks = self._narrowed.filter(self._rule(tab))
        return tasks.filter(urgent[self.asked["only"]]) if "only" in self.asked and tab != "done" else tasks

    def _rule(self, tab: str) -> Q:
        person = self.person
        mine = IS_ACTIVE & (Q(assignee=person.name) | person.covering)
        eligible, aside = IS_ACTIVE & person.eligible, Q(aside_until__gt=person.now)
        teams = eligible | (IS_ACTIVE & person.hosting)
        return {
            "todo": (mine & ~aside) | (eligible & Q(assignee=None)),
            "mine": mine,
            "aside": mine & aside,
            "teams": teams,
            "overdue": overdue(person.now) & (mine | teams),
            "done": person.worked,
        }[tab]

    def _matching(self, text: str) -> QuerySet[Task]:
        """The tasks that match a search. It reads every task, so all tabs share its ids, unless there are many."""
        tasks = Task.objects.of(self.person.tenant)
        values = "jsonb_path_query_array(%(expressions)s, '$.*')::text"
        parts = Func(F("run__business_parts"), template=values, output_field=TextField())
        matching = tasks.alias(parts=parts).filter(
            Q(run__business_key__icontains=text) | Q(parts__icontains=text) | Q(title__icontains=text)
        )
        found = list(matching.filter(self.person.involved).values_list("id", flat=True)[: MOST_COUNTED + 1])
        return matching if len(found) > MOST_COUNTED else tasks.filter(id__in=found)

    @cached_property
    def _narrowed(self) -> QuerySet[Task]:
        asked = self.asked
        tasks = self._matching(asked["q"]) if "q" in asked else Task.objects.of(self.person.tenant)
        if "workflow" in asked:
            tasks = tasks.filter(workflow=asked["workflow"])
        return tasks.filter(effective_roles__contains=[asked["role"]]) if "role" in asked else tasks
