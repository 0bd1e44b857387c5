"""The routes of workflows, their versions, releases and triggers."""
