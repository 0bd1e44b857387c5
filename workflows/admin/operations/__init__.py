"""The portal's pages for operators: incidents, dead letters, bulk actions, jobs and retention."""
