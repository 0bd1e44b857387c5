"""Read-only queries for the portal and the API: filters, pagination, search, CSV and the dashboard's figures.

No query here may get slower as history grows, and none adds an index to a table that transitions write. Ids are ordered
by time, so a range of ids stands in for a range of times.
"""
