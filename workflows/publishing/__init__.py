"""Saving a definition as a version, publishing a version as a release, and activating its triggers.

A publish commits the wanted release together with an outbox row. A worker then applies that row to the triggers, and
`reconcile` repairs whatever differs later. All three first lock the workflow's row, so older work never overwrites a
newer publish.
"""
