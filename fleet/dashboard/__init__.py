"""The fleet manager's pages and the read-only API."""
