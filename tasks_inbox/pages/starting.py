"""A workflow's start form, as a member's new request and the public form both show it."""

import logging
from collections.abc import Callable
from typing import TypeVar

from django.http import HttpRequest
from django.utils.translation import gettext as _

from tasks_inbox.cases.guest_limits import TooMany
from workflows.errors import Invalid, Refused
from workflows.forms.numbers import NumberStyle
from workflows.forms.start_form import StartForm, has_fields
from workflows.language.data import JsonObject
from workflows.models import Workflow
from workflows.runtime import releases

_T = TypeVar("_T")

logger = logging.getLogger(__name__)


class Starting:
    def __init__(self, request: HttpRequest, workflow: Workflow, numbers: NumberStyle) -> None:
        assert workflow.published_id
        self.request, self.refusal = request, ""
        self.definition = releases.graph(workflow.tenant_id, workflow.published_id).definition
        schema, posted = self.definition.input_schema or {}, request.POST if request.method == "POST" else None
        self.form = StartForm(schema, posted, numbers=numbers) if has_fields(schema) else None

    @property
    def name(self) -> str:
        return self.definition.name or self.definition.id

    @property
    def status(self) -> int:
        return 400 if self.refusal or (self.form and self.form.errors) else 200

    def send(self, start: Callable[[JsonObject], _T]) -> _T | None:
        """Starts the run if Send was pressed and all is in order. Otherwise the page shows the form again, and why."""
        if "send" not in self.request.POST or (data := self.form.read() if self.form else {}) is None:
            return None
        try:
            return start(data)
        except TooMany:
            raise
        except (Invalid, Refused) as error:
            self.refusal = self._explain(error)
            return None

    def _explain(self, error: Invalid | Refused) -> str:
        """The engine's own words would name other runs, or quote the definition."""
        if isinstance(error, Refused) and error.code == "duplicate_business_key":
            return _("There is already an open case with this reference.")
        if isinstance(error, Invalid) and all(problem.code != "expression_error" for problem in error.problems):
            return " ".join(problem.message for problem in error.problems)
        logger.warning("The form of `%s` could not start a run: %s", self.definition.id, error)
        return _("The form could not be taken, through no fault of yours. Please tell those who provide it.")
