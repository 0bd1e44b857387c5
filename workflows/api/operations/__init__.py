"""The routes for operators: incidents, bulk actions, jobs, search and metrics."""
