"""Leaves a trace on its run of a wakeup that was stale, failed, or became a dead letter. The run is not changed."""

import os
import socket
from typing import Literal

from workflows.bus.messages import Wakeup
from workflows.language.problems import printable
from workflows.models import Run, StepRun, Timer
from workflows.models.wakeup_log import Mishap


def note(wakeup: Wakeup, fate: Literal["stale", "retried", "dead_lettered", "replayed"], error: str = "") -> None:
    tenant, run = wakeup.tenant_id, wakeup.run_id
    sequence = run and Run.objects.of(tenant).filter(id=run).values_list("last_sequence", flat=True).first()
    if run is None or not sequence:
        return
    timed = Timer.objects.of(tenant).filter(id=wakeup.id).values_list("step_run", flat=True).first()
    subject = timed or wakeup.subject
    steps = StepRun.objects.of(tenant).filter(run=run).values_list("step", flat=True)
    Mishap.objects.create(
        tenant_id=tenant,
        run_id=run,
        wakeup=wakeup.id,
        kind=wakeup.kind,
        step=steps.filter(id=subject).first() if subject else None,
        fate=fate,
        delivery=wakeup.deliveries,
        error=printable(error, 2_000) or None,
        after_sequence=sequence,
        node=f"{socket.gethostname()}:{os.getpid()}",
    )
