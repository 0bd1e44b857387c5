"""A case as people follow it: its stages for those who work it, and its progress for whoever asked for it.

A case is a first run with its children, successors and restarts.
"""
