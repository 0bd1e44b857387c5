"""The parts of a run's page. Each reads a bounded number of rows, and no large data but what the reader has opened."""
