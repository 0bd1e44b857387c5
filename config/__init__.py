"""Puts the apps together: settings, URLs, the Celery app, the commands, and the processes behind `stepwell up`."""
