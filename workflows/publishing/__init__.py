"""Saving a definition as a version, and publishing a version as a release."""
