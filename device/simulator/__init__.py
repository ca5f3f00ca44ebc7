"""Seeded drawings of a catch table, a chute and a trawl, with known truth."""
