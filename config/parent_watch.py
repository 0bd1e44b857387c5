"""Ends this process when its parent dies, even by a kill. Leases make that safe at any moment."""

import os
import threading
import time

SUPERVISOR = "STEPWELL_SUPERVISOR_PID"  # set by the supervisor, for its children
REPLACES = "STEPWELL_REPLACED_EXIT_CODE"  # likewise, for one that replaces another. The child logs it.

supervised = False


def follow_supervisor() -> None:
    global supervised
    if supervisor := os.environ.pop(SUPERVISOR, None):
        supervised = True
        follow(int(supervisor))


def follow(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
