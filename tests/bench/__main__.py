"""`make bench`, or `make bench ONLY=name`. Exits with 1 if a figure misses its target."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from tests.support.processes import ROOT, Processes

NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef measure(" in path.read_text())


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark `{unknown.pop()}`. There are: {', '.join(NAMES)}.")
    if len(names) == 1:
        return _measure(*names)
    return max(subprocess.call([sys.executable, "-m", "tests.bench", name]) for name in names or NAMES)


def _measure(name):
    """In a process of its own, on a new database."""
    with tempfile.TemporaryDirectory() as logs, Processes(Path(logs)) as processes:
        os.environ.pop("DATABASE_URL", None)
        os.environ |= {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "PYTHONPATH": str(ROOT),
            "STEPWELL_DATA_DIR": str(processes.data_folder()),
            "STEPWELL_SECRET_KEY": "only-for-benchmarks",
            "STEPWELL_ADMIN_TOKEN": "superuser-token",
            "STEPWELL_ALLOWED_NETWORKS": "127.0.0.1/32",
            "STEPWELL_MODULES": "tests.support.tools",
        }
        django.setup()
        server = processes.serve("up", "--workers", "0")
        processes.callback(importlib.import_module("config.processes.node").release_connections)
        server.processes = processes
        server.worker = importlib.import_module("tests.bench.figures").start_worker(processes)
        missed = False
        for figure in importlib.import_module(f"tests.bench.{name}").measure(server):
            print(f"{name:<16}{figure}", flush=True)
            missed |= figure.missed
        return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
