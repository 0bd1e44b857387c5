"""The workflow engine: its language, interpreter, runtime, API and portal."""
