"""Saving a definition as a version, publishing a version as a release, and making its triggers live.

A publish commits the wanted release together with an outbox row. A worker then applies that row to the triggers, and
healing finds whatever differs later. All three first lock the workflow's row, so a fresh publish is never overtaken.
"""
