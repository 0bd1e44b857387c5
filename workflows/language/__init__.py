"""The definition format: reading it, checking it, and compiling it to a release that the engine can run.

Pure: nothing here imports Django or reaches the network, so `stepwell validate` and the test kit need no database.
"""
