"""The commands: the only place that uses both iconic and crop."""
