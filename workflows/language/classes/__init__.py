"""Workflows written as Python classes. They compile to the same canonical document as YAML, through one validator."""
