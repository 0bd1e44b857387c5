"""Real nodes under faults, and a checker of what they leave behind: see `docs/contributors/chaos.md`."""
