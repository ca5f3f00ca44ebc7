"""The `haulcam fleet` commands."""
