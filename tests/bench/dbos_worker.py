"""The workloads of `contenders`, in a DBOS worker. Its argument is the database's URL."""

import signal
import sys
import time

from dbos import DBOS

QUEUE_POLL = 0.1  # its default is a second, which would hold it back

DBOS(config={"name": "bench", "system_database_url": sys.argv[1], "log_level": "WARNING"})


@DBOS.step()
def nothing():
    return None


@DBOS.step()
def tell_time():
    return time.time()


@DBOS.workflow(name="three-steps")
def three_steps():
    nothing()
    nothing()
    nothing()


@DBOS.workflow(name="hear")
def hear():
    DBOS.recv("go", timeout_seconds=86_400)
    return {"at": tell_time()}


@DBOS.workflow(name="nap")
def nap():
    DBOS.sleep(2)
    return {"at": tell_time()}


DBOS.launch()
DBOS.register_queue("bench", polling_interval_sec=QUEUE_POLL)
print("ready", flush=True)
signal.pause()
