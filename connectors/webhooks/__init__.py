"""Webhooks in both directions. Every event is a delivery: a row with its bytes, and what became of them.

The ingress only verifies and stores, so it works while every worker is down. It checks the signature before it takes
the duplicate key, so that a forged request cannot shut out the real one. The engine's own events are written in the
transaction that causes them, so one is sent exactly if its change was committed.
"""
