"""Spark: the session, listing, mapping over photos, and running a stage from source to published run."""
