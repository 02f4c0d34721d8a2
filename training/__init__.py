"""Rebuilds the models that ship in the packages. Not installed."""
