"""The portal's pages about workflows, their versions and their triggers."""
