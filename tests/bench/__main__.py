"""`make bench`, or `make bench ONLY=name`. Exits with 1 if a figure misses its target."""

import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import django

import tests.bench
from tests.support.processes import ROOT, Processes


def main(only):
    with tempfile.TemporaryDirectory() as logs, Processes(Path(logs)) as processes:
        os.environ.pop("DATABASE_URL", None)
        os.environ |= {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "PYTHONPATH": str(ROOT),
            "STEPWELL_DATA_DIR": str(processes.data_folder()),
            "STEPWELL_SECRET_KEY": "only-for-benchmarks",
            "STEPWELL_ADMIN_TOKEN": "superuser-token",
            "STEPWELL_MODULES": "tests.support.tools",
        }
        django.setup()
        names = [module.name for module in pkgutil.iter_modules(tests.bench.__path__) if module.name != "__main__"]
        modules = {name: importlib.import_module(f"tests.bench.{name}") for name in names}
        benchmarks = {name: module.measure for name, module in modules.items() if hasattr(module, "measure")}
        if unknown := set(only) - set(benchmarks):
            sys.exit(f"There is no benchmark `{unknown.pop()}`. There are: {', '.join(benchmarks)}.")
        server = processes.serve("up")
        processes.callback(importlib.import_module("config.node").release_connections)
        missed = False
        for name in only or benchmarks:
            for figure in benchmarks[name](server):
                print(f"{name:<12}{figure}", flush=True)
                missed |= figure.missed
        return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
