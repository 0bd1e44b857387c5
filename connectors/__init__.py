"""Outside services: connections and their secrets, the tools that call them, and webhooks in both directions.

Every outgoing socket opens in `sockets`, which checks the address.
"""
