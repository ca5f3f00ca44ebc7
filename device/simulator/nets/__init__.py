"""Drawn netting with exact masks of its damage: labelled pictures, and surveys on video."""
