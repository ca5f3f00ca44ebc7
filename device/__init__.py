"""The unit: from frames to counted animals."""
