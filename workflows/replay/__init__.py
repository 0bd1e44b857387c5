"""What can be learnt by giving a run's recorded events to the interpreter again. It is pure, and calls nothing.

`original` replays a run as it happened. On that, `comparison` shows how another version would have gone, `restart`
finds where the run stood at a step, and `export` writes it as a test. `simulation` plays made-up moves instead.
"""
