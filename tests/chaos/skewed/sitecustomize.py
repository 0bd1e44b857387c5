"""For nodes under libfaketime 0.9.10, whose `clock_nanosleep` mistakes the deadline that `time.sleep` gives it."""

import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds)
