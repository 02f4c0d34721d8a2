"""Bytes and rows at any fsspec URL: sources, whole-file writes, runs and their commit. No Spark."""
