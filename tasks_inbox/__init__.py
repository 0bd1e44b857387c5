"""Human tasks: who may work them, their API, and the inbox.

Whatever changes a task locks its run first, so a completion, a timeout and a cancel take turns, and one of them wins.
"""
