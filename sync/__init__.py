"""The ledger, and the way its records travel to shore."""
