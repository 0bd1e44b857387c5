"""The portal's pages about runs."""
