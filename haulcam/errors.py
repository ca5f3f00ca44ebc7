"""The one exception that users are meant to read."""


class HaulcamError(Exception):
    """A fault that the user can mend. The message is one line and names the cause."""
