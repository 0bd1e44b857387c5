"""What benchmarks report, and what they share."""

import time
from dataclasses import dataclass

from workflows.models import Run
from workflows.publishing import releases, versions


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def missed(self):
        return self.at_most is not None and self.value > self.at_most

    def __str__(self):
        target = (
            "" if self.at_most is None else f"  target: at most {self.at_most:g}{', MISSED' if self.missed else ''}"
        )
        return f"{self.what:<62}{self.value:>9.1f} {self.unit}{target}"


def publish(definition):
    workflow = versions.save("default", definition, None).workflow.slug
    releases.publish("default", workflow, None, None)
    return workflow


def completed(run_ids, pause=0.05):
    """The runs, once all have completed."""
    runs = Run.objects.filter(id__in=run_ids)
    while open_runs := set(runs.exclude(status="completed").values_list("status", flat=True).distinct()):
        assert open_runs <= {"running", "waiting"}, open_runs
        time.sleep(pause)
    return list(runs.select_related("snapshot"))


def span(runs):
    """Seconds from the first start to the last completion."""
    return (max(run.ended_at for run in runs) - min(run.created_at for run in runs)).total_seconds()
