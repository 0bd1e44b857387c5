"""A listener that also hears the broker's hints."""

from collections import deque
from collections.abc import Callable

from workflows.bus import hints
from workflows.bus.listener import Listener
from workflows.bus.messages import Claim


class HintedListener(Listener):
    def __init__(self, queue: str, rescan_seconds: float) -> None:
        super().__init__(queue, rescan_seconds)
        self._hints: deque[str] = deque()
        self._receiver = hints.Receiver(f"stepwell_{queue}", self._keep_hint)

    def take(self, free_slots: Callable[[], int], timeout: float) -> list[Claim]:
        for _ in range(len(self._hints)):
            self._hear(self._hints.popleft())
        return super().take(free_slots, timeout)

    def close(self) -> None:
        self._receiver.close()
        super().close()

    def _keep_hint(self, due: str) -> None:
        """In the receiver's thread, which must leave the listener's times alone."""
        self._hints.append(due)
        self.ring()
