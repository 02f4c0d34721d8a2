"""Thumbnails and training on Spark."""
