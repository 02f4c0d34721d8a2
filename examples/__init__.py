"""The demo and its sample. Not installed."""
