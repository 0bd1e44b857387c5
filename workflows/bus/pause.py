"""Whether the whole installation is paused, as after a restore: requests are served, but no worker takes any work."""

from workflows.bus import presence
from workflows.models.bus import Pause


def current() -> Pause | None:
    return Pause.objects.first()


def is_on(connection: presence.Connection) -> bool:
    return bool(connection.execute("SELECT FROM workflows_pause").rowcount)
