"""Tasks, absences and calendars in the REST API."""
