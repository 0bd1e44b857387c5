"""Finding things, for the portal and the API alike: filters, pages, search, spreadsheets and the dashboard's figures.

It only reads. No query here may take longer as history grows, and none has an index of its own on a table that
transitions write: ids are ordered by time, so a range of them stands in for a range of times.
"""
