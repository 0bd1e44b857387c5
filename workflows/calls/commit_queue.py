"""Commits the results that reach the tool processes' event loop, many to a statement, and outside that loop."""

import asyncio
import logging
from itertools import islice

from workflows.db import database
from workflows.runtime import commit

_LARGEST_BATCH = 64
_WRITERS = 2  # one advances its runs while the other waits for the database

logger = logging.getLogger(__name__)


class CommitQueue:
    def __init__(self) -> None:
        self._waiting: dict[commit.Command, asyncio.Future[commit.Outcome | None]] = {}
        self._writers: set[asyncio.Task[None]] = set()

    async def submit(self, command: commit.Command) -> commit.Outcome | None:
        """Gives None if the command is left to `commit.submit`."""
        outcome = self._waiting[command] = asyncio.Future[commit.Outcome | None]()
        self._writers = {writer for writer in self._writers if not writer.done()}
        if len(self._writers) < _WRITERS:
            self._writers.add(asyncio.create_task(self._write_all()))
        return await outcome

    async def _write_all(self) -> None:
        while self._waiting:
            batch = {command: self._waiting.pop(command) for command in list(islice(self._waiting, _LARGEST_BATCH))}
            written = await asyncio.to_thread(_write, list(batch))
            for command, outcome in batch.items():
                outcome.set_result(written.get(command))


def _write(commands: list[commit.Command]) -> dict[commit.Command, commit.Outcome]:
    try:
        with database.borrowed():
            return commit.submit_ready(commands)
    except Exception as error:
        logger.warning("%d results are committed one by one, after this: %r", len(commands), error)
        return {}
