"""`make up`, once installed: from the command to a served page."""

import time

import urllib3

from tests.bench.figures import Figure


def measure(server):
    server.worker.stop()
    server.stop()
    folder = server.processes.data_folder()
    for what in ("with a new data folder", "again"):
        began = time.monotonic()
        up = server.processes.serve("up", "--demo", STEPWELL_DATA_DIR=folder, STEPWELL_MODULES=None)
        assert urllib3.request("GET", f"{up.url}/login/").status == 200
        yield Figure(f"`stepwell up --demo`, {what}", time.monotonic() - began, "s", at_most=10)
        up.stop()
