"""Human tasks: who may work them, their API, and the inbox.

Whatever changes a task locks its run first, so a claim, a completion, a timeout and a cancel take turns, and one of
them wins. Whatever hands a task to a person, or takes their roles away, holds that person's name before the run.
"""
