"""Which trial runs next, and which is pruned."""
