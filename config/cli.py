"""The `stepwell` command."""

import gc
import logging
import os
import sys

import django
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from config import data_folder, parent_watch
from config.apps import LastConfig
from workflows.db import disk

_NEED_A_KEY = ("up", "migrate", "web", "worker", "beat")

logger = logging.getLogger(__name__)


def main() -> None:
    parent_watch.follow_supervisor()
    gc.set_threshold(50_000)  # at Python's own 700, collecting takes a third of the time of a large definition
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    arguments = sys.argv[1:]
    try:
        if arguments and arguments[0] in _NEED_A_KEY and not {"-h", "--help"} & set(arguments):
            data_folder.ensure_secret_key()
        if not apps.ready:  # as it is in a fork
            LastConfig.defers_modules = arguments[:1] in (["up"], ["worker"]) and not parent_watch.supervised
            django.setup()
        if code := os.environ.pop(parent_watch.REPLACES, None):
            logger.warning("`%s` exited with %s, and is being replaced.", " ".join(arguments), code)
        execute_from_command_line(["stepwell", *arguments])
    except (ImproperlyConfigured, OperationalError) as error:
        sys.exit(f"stepwell: {disk.explain(error)}")
    except OSError as error:
        if not disk.is_full(error):
            raise
        sys.exit(f"stepwell: {disk.explain(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
