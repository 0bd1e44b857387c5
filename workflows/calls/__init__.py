"""The worker's side of a call: making an attempt, within its connection's limits, and reporting the outcome."""
