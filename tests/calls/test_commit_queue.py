import asyncio
import threading

from workflows.calls import commit_queue
from workflows.runtime import commit


def test_a_run_that_hangs_as_it_advances_holds_up_no_other_and_its_batch_is_never_written(monkeypatch):
    released, written = threading.Event(), []

    def submit_ready(commands):
        advanced = [command for command in commands if command != "hangs" or released.wait(60)]
        written.extend(advanced)
        return dict.fromkeys(advanced, "outcome")

    async def submit_all():
        queue = commit_queue.CommitQueue()
        outcomes = await asyncio.gather(*map(queue.submit, ["first", "beside", "hangs"]))
        outcomes.append(await queue.submit("later"))
        released.set()
        return outcomes

    monkeypatch.setattr(commit, "submit_ready", submit_ready)
    assert asyncio.run(submit_all()) == ["outcome", None, None, "outcome"]
    assert written == ["first", "later"]
