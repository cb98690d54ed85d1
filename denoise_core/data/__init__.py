"""Data sources and the two input pipelines."""
