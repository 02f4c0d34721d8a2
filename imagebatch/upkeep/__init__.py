"""Commands that act on stored runs: prune, forget and rollback."""
