"""The loop around the interpreter, which the runtime, the test kit and replays share."""

from collections import deque
from collections.abc import Callable, Iterable

from workflows.engine.effects import Effect, Question
from workflows.engine.events import Answered, Event


def drive(event: Event, interpret: Callable[[Event], Iterable[Effect]], handle: Callable[[Effect], object]) -> None:
    """Gives a run the event and handles its effects, until the run has no question left.

    `interpret` advances the run and stores it. For a question, `handle` returns the answer, which the run gets next.
    For any other effect it may return an event, which the run gets once its questions are answered.
    """
    queue = deque([event])
    while queue:
        for effect in interpret(queue.popleft()):
            result = handle(effect)
            if isinstance(effect, Question):
                queue.appendleft(Answered(type(effect).__name__, result))
            elif isinstance(result, Event):
                queue.append(result)
