"""The routes that start, read, signal, repair and change runs."""
