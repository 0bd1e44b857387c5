"""Bulk actions: one action on all the runs, incidents or dead letters that match a filter, done by the workers.

The rows are chosen when the action starts. Each is then checked against the filter again under its run's lock, so a
row that has moved on meanwhile is left alone. A row's action and its count commit together, so a crash repeats none.

Locks are taken in this order: the bulk action, then a run.
"""
