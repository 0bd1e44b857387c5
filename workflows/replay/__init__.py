"""Replays a run's recorded events through the interpreter. It is pure, and calls nothing outside.

`original` replays a run as it happened. On that, `comparison` shows how another version would have gone, `restart`
finds where the run stood at a step, and `export` writes it as a test. `simulation` plays made-up moves instead.
"""
