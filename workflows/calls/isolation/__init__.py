"""Users' Python tools run in processes of their own, one attempt at a time.

So a tool that hangs, spins, crashes or leaks reaches no lease and no other call, and can be killed. `pool` lends the
processes out, `process` is the worker's handle on one, and `host` is what runs inside.
"""
