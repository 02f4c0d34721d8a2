"""Ranking, picking and training on Spark."""
