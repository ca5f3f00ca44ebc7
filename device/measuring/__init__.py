"""Sizes and attributes of each tracked animal, from its best few frames."""
