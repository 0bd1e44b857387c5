"""A generic detail page that lists a row's columns."""

from typing import Any

from django.contrib.admin.utils import label_for_field, lookup_field
from django.http import HttpRequest
from django.utils.text import capfirst

from workflows.admin.base import TenantAdmin


class RecordAdmin(TenantAdmin):
    page_template = "portal/record.html"
    more_facts: tuple[str, ...] = ()  # beyond the list's columns
    documents: tuple[str, ...] = ()  # the columns that hold JSON

    def links(self, row: Any) -> list[tuple[str, str]]:
        return []

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        def filled(*names: str) -> list[tuple[str, Any]]:
            values = ((label_for_field(name, self.model, self), lookup_field(name, row, self)[2]) for name in names)
            return [(str(label), value) for label, value in values if value not in (None, "")]

        facts = filled(*self.list_display, *self.more_facts)
        title = f"{capfirst(self.opts.verbose_name)} {lookup_field(self.list_display[0], row, self)[2]}"
        return {
            "title": title,
            "original": title,
            "facts": facts,
            "documents": filled(*self.documents),
            "links": [*self.links(row), (f"All {self.plural}", self.url_of("changelist"))],
        }
