"""What tasks plug into the engine and the portal."""

from tasks_inbox.tasks import effects as task_effects
from tasks_inbox.tasks import mail
from workflows.bus import dispatch
from workflows.engine import effects
from workflows.engine.migration import ReviseTask
from workflows.runtime import transition


def install() -> None:
    dispatch.handlers[mail.WAKEUP] = mail.send
    transition.effect_handlers |= {
        effects.OpenTask: task_effects.open_task,
        effects.EscalateTask: task_effects.escalate,
        ReviseTask: task_effects.revise,
        effects.WithdrawTask: task_effects.withdraw,
    }
