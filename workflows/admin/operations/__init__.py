"""The portal's pages for operators: the overview, incidents, bulk actions and jobs."""
