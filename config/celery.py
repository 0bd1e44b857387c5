"""The Celery app, whose broker is the wakeup table."""

from celery import Celery

from workflows import bus

# Without Django's fixup, which opens and closes connections around every task. The bus returns them to the pool itself.
app = Celery("stepwell", fixups=[], include=["workflows.runtime.tasks", "workflows.jobs.tasks"])
app.conf.update(
    broker_transport="workflows.bus.transport:Transport",
    broker_read_url="wakeups",
    broker_write_url="wakeups",
    broker_connection_retry_on_startup=True,
    task_default_queue=bus.CALLS,
    task_acks_late=True,
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_disable_rate_limits=True,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    result_expires=None,
)
