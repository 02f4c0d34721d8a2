"""The logic of one bucket of a manifest, on plain Arrow tables: no Spark and no storage."""
