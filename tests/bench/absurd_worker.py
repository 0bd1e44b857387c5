"""The three-step workload of `contenders`, in an Absurd worker. Its argument is the database's URL."""

import sys
import threading

from absurd_sdk import Absurd

THREADS = 4


def three_steps(params, context):
    for name in ("one", "two", "three"):
        context.step(name, lambda: None)


# Each thread has its own client, and so its own connection. That is quicker than one client's `concurrency`.
for _ in range(THREADS):
    app = Absurd(sys.argv[1], queue_name="bench")
    app.create_queue()
    app.register_task("three-steps")(three_steps)
    threading.Thread(target=app.start_worker, kwargs={"batch_size": 10, "poll_interval": 0.1}).start()
print("ready", flush=True)
