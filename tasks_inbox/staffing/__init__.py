"""Who is at work and when: absences, business calendars, and members who leave or lose a role."""
