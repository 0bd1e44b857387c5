"""Writing transitions without their runs' locks, in one statement and one commit with other threads' transitions.

That is only ever a short cut. A change that is not admitted has written nothing, and its caller takes the lock instead.
"""

import logging

from django.db import DatabaseError

from workflows.db import database
from workflows.runtime import store
from workflows.runtime.batches import Batches
from workflows.runtime.store import Change

logger = logging.getLogger(__name__)


def write_all(changes: list[Change]) -> set[int]:
    """Gives the `id()` of each change that was written. Of two for one run, only the first can be."""
    first = {change.run: change for change in reversed(changes)}
    with database.borrowed():
        try:
            written = store.write(list(first.values()), locked=False)
        except DatabaseError as error:
            if not database.is_reachable():  # nobody knows whether it committed
                raise
            logger.warning("%d transitions are written one by one, because together they failed: %s", len(first), error)
            return set()
    return {id(first[run]) for run in written}


_lines = {form: Batches(write_all) for form in ((True, False), (False, True), (False, False))}


def write(change: Change) -> bool:
    """Only outside any transaction."""
    return id(change) in _lines[change.new, change.woken].join(change)
