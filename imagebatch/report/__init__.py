"""Run reports: one self-contained page, drawn from a bounded sample of the manifest."""
