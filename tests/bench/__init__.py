"""Benchmarks, against a real `stepwell up` with its default settings. Each module with a `measure` function is one."""
