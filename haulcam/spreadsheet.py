"""Keeping text as text in a CSV file that a spreadsheet will open."""


def as_text(value: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
