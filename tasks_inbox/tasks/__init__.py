"""What happens to a task: opening, assigning and completing it, and who may do that."""
