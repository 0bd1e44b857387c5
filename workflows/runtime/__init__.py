"""The only writer of run state: one module for each operation, which all write through `commit`.

Locks are taken in this order: a signal's key, a run (a parent before its child), a task, a wakeup.
"""
