"""Updates by card. docs/cards.md describes the format and the rules."""
