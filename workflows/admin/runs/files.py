"""The card with a run's files."""

from django.http import HttpRequest
from django.template.loader import render_to_string

from workflows.files import links
from workflows.forms.files import Shown
from workflows.models import File, Run

_MOST = 100


def run_panel(request: HttpRequest, run: Run) -> str:
    own = links.of_runs(run.tenant_id, [run.id]).values("file")
    files = list(File.objects.of(run.tenant_id).filter(id__in=own).order_by("-created_at")[: _MOST + 1])
    shown = [Shown(file.value) for file in reversed(files[:_MOST])]
    return render_to_string("portal/runs/files.html", {"files": shown, "cut": len(files) > _MOST}) if files else ""
