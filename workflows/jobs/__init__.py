"""The hosted jobs: retention, clean-up and reconciliation.

Beat may run on every node, and only the holder of one lease sends jobs. A job then passes over each tenant in bounded
batches on the bus. Each batch commits with its counts and its cursor, so a job survives its worker, and is safe to
run twice.
"""
