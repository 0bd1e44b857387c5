"""The users' Python modules, which hold tools, expression functions and workflow classes."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


def load() -> list[ModuleType]:
    """Imports STEPWELL_MODULES. As with `python -m`, they may be in the current folder."""
    if settings.STEPWELL_MODULES and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return [_load(name) for name in settings.STEPWELL_MODULES]


def _load(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module's own import failed, and the traceback shows where
        raise ImproperlyConfigured(
            f"STEPWELL_MODULES names `{name}`, which is not in {Path.cwd()} or on PYTHONPATH. "
            "Write module names, like `billing.tools`, and not file names."
        ) from None
