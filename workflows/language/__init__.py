"""The definition format: reading it, checking it, and compiling it to a release that the engine can run.

Pure: nothing here imports Django or does I/O, so `stepwell validate` and the test kit need no database.
"""
