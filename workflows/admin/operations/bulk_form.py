"""The page that previews a bulk action and starts it."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Count, F, QuerySet
from django.http import Http404, HttpRequest, QueryDict
from django.urls import reverse
from msgspec import UNSET

from workflows.admin.actions import Action, JsonField, ReasonForm
from workflows.admin.site import member_of, require
from workflows.bulk import actions, catalog
from workflows.bulk.kinds import Kind, Parameter
from workflows.bulk.targets import TARGETS, Filter
from workflows.errors import Invalid, Refused
from workflows.models import Run
from workflows.models.bulk import BulkAction, BulkItem
from workflows.queries.incidents import CAUSE

_PARAMETER = "with."  # in an address, `with.NAME` suggests a parameter's value. All else is the filter.
_MOST_LINES = 8
_BREAKDOWN: dict[str, dict[str, Any]] = {
    "runs": {"Workflow": F("workflow"), "Version": F("version"), "Status": F("status")},
    "incidents": {"Workflow": F("run__workflow"), "Step": F("step"), "Error": CAUSE},
    "dead-letters": {"Kind": F("kind"), "Queue": F("queue")},
}


class BulkForm(ReasonForm):
    per_second = forms.IntegerField(
        label="Rows a second",
        min_value=1,
        max_value=actions.MOST_PER_SECOND,
        initial=actions.PER_SECOND,
        help_text="Go gently on a service that has only just come back.",
    )
    stop_after = forms.IntegerField(
        label="Stop after this many failures",
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="Optional. It counts rows that fail again or are refused.",
    )
    at_most = forms.IntegerField(required=False, min_value=0, widget=forms.HiddenInput)

    def __init__(self, kind: Kind, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields |= {f"{_PARAMETER}{parameter.name}": _field(parameter) for parameter in kind.parameters}
        self.order_fields(["reason", *(name for name in self.fields if name.startswith(_PARAMETER))])
        self._kind = kind

    def request(self, wanted: Filter) -> actions.Request:
        given = dict(self.cleaned_data)
        values = {each.name: (each, given.pop(f"{_PARAMETER}{each.name}")) for each in self._kind.parameters}
        parameters = {
            name: value
            for name, (parameter, value) in values.items()
            if value is not UNSET and (parameter.type == "json" or (value not in (None, "") and value is not False))
        }
        return actions.Request(self._kind.target, self._kind.name, wanted, parameters, **given)


def _field(parameter: Parameter) -> forms.Field:
    plain = {"text": forms.CharField, "integer": forms.IntegerField, "boolean": forms.BooleanField}
    field, label = plain.get(parameter.type, JsonField), parameter.name.replace("_", " ").capitalize()
    words = parameter.help if parameter.required else f"Optional. {parameter.help}"
    made: forms.Field = field(label=label, required=parameter.required, help_text=words)
    if isinstance(made, JsonField):
        made.widget.attrs["rows"] = 2
    return made


def address(target: str, action: str, query: QueryDict | Filter | dict[str, str]) -> str:
    text = query.urlencode() if isinstance(query, QueryDict) else urlencode(query, doseq=True)
    return reverse("admin:workflows_bulkaction_new", args=[target, action]) + (text and f"?{text}")


def list_address(target: str, wanted: Filter | dict[str, str]) -> str:
    listed = {name: values for name, values in wanted.items() if name != "id"}
    view = f"admin:workflows_{TARGETS[target].model._meta.model_name}_changelist"
    return f"{reverse(view)}?{urlencode(listed, doseq=True)}".removesuffix("?")


def list_buttons(request: HttpRequest, target: str, filters: QueryDict) -> list[tuple[Action, str]]:
    """The button on a list that starts a bulk action on all the rows that match its filters."""
    allowed = [kind for kind in catalog.of(target).values() if member_of(request).may(kind.access)]
    first = next((kind for kind in allowed if not kind.dangerous), None)
    return [(Action("act-on-all", "", lambda *_: None), address(target, first.name, filters))] if first else []


class Page:
    def __init__(self, request: HttpRequest, target: str, action: str) -> None:
        if action not in catalog.of(target):
            raise Http404
        self._request, self._kind = request, catalog.find(target, action)
        self._member = require(request, self._kind.access)
        given = {name: kept for name, values in request.GET.lists() if (kept := list(filter(None, values)))}
        self._filter = {name: values for name, values in given.items() if not name.startswith(_PARAMETER)}
        self._form = BulkForm(self._kind, request.POST if request.method == "POST" else None)
        self._form.initial = {name: values[-1] for name, values in given.items() if name.startswith(_PARAMETER)}
        self._form.fields["reason"].required = "rehearse" not in request.POST
        self._sample: list[BulkItem] = []
        self._grew = False

    def submit(self) -> BulkAction | None:
        if not self._form.is_valid():
            return None
        if "anyway" in self._request.POST:
            self._form.cleaned_data["at_most"] = None
        try:
            if "rehearse" not in self._request.POST:
                return actions.start(self._member, self._form.request(self._filter))
            self._sample = actions.preview(self._member, self._form.request(self._filter)).sample
        except (Invalid, Refused) as refusal:
            self._form.add_error(None, str(refusal))
            self._grew = isinstance(refusal, Refused) and refusal.code == "selection_grew"
        return None

    def context(self) -> dict[str, Any]:
        kind, target = self._kind, self._kind.target
        others = (other for other in catalog.of(target).values() if self._member.may(other.access))
        context = {
            "kind": kind,
            "kinds": [(other, address(target, other.name, self._filter)) for other in others],
            "terms": list(self._filter.items()),
            "form": self._form,
            "sample": with_runs(self._member.tenant_id, self._sample),
            "grew": self._grew,
            "back": list_address(target, self._filter),
        }
        try:
            rows = TARGETS[target].matching(self._member.tenant_id, self._filter).filter(kind.applies)
        except Invalid as misfit:
            return context | {"problems": misfit.problems, "back": list_address(target, {})}
        lines = _breakdown(rows, target)
        total = sum(line[-1] for line in lines)
        self._expect(total if kind.dangerous else None)
        return context | {
            "draft": BulkAction(target=target, action=kind.name, total=total),
            "columns": list(_BREAKDOWN[target]),
            "lines": lines[:_MOST_LINES],
            "unknown": kind.name == "retry" and rows.exclude(idempotency_key=None).count(),
            "others": sum(line[-1] for line in lines[_MOST_LINES:]),
        }

    def _expect(self, total: int | None) -> None:
        """Limits an irreversible action to the number of rows that this page shows."""
        self._form.initial["at_most"] = total
        if self._form.is_bound:
            self._form.data = self._request.POST.copy()
            self._form.data["at_most"] = "" if total is None else str(total)


def _breakdown(rows: QuerySet[Any], target: str) -> list[tuple[Any, ...]]:
    columns = _BREAKDOWN[target]
    return list(
        rows.order_by().values(**columns).annotate(Rows=Count("*")).order_by("-Rows").values_list(*columns, "Rows")
    )


def with_runs(tenant: str, items: list[BulkItem]) -> list[tuple[BulkItem, Run | None]]:
    runs = Run.objects.of(tenant).in_bulk({item.run_id for item in items if item.run_id})
    return [(item, runs.get(item.run_id)) for item in items]
