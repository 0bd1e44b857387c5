"""The kernel may hand a signal to any thread, but Python runs the handler only once the main thread wakes.

Without this, a process whose main thread is asleep can miss its SIGTERM, and is killed with its work in flight.
"""

import os
import signal
import threading

_NUDGE = signal.SIGURG  # which ends no process


def start() -> None:
    """Starts the relay. Call it from the main thread, and again in a forked child."""
    main = threading.get_ident()
    arrived, announce = os.pipe()
    os.set_blocking(announce, False)
    signal.signal(_NUDGE, lambda *_: None)
    signal.set_wakeup_fd(announce)

    def relay() -> None:
        while number := os.read(arrived, 1):
            if number[0] != _NUDGE:
                signal.pthread_kill(main, _NUDGE)

    threading.Thread(target=relay, name="signal-relay", daemon=True).start()
