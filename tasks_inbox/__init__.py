"""Human tasks: who may work them, their API, and the inbox.

Every change to a task locks its run first, so of a claim, a completion, a timeout and a cancel, exactly one wins.
Assigning a task to a person, or removing their roles, takes a lock on their username before the run's.
"""
