"""The ledger, what is read from it, and what mirrors it."""
