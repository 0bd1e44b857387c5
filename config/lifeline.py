"""A process ends with the one that started it, even if that one is killed. Leases make this safe at any moment."""

import os
import threading
import time

SUPERVISOR = "STEPWELL_SUPERVISOR_PID"  # set by the supervisor, for its children

_supervisor = os.environ.pop(SUPERVISOR, None)
supervised = _supervisor is not None


def follow_supervisor() -> None:
    if _supervisor:
        follow(int(_supervisor))


def follow(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
