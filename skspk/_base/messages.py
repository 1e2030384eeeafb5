"""Quoting users' input in an error message."""

_LONGEST_QUOTE = 80  # so that a message may quote two things, and stay under 200 characters of them


def shorten(text: object) -> str:
    """Give the two ends of a long text, as a path is known by its end and a line by its start."""
    text, half = str(text), (_LONGEST_QUOTE - 3) // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}...{text[-half:]}"


def quote(value: object) -> str:
    """Like ``repr``, but never long."""
    return shorten(repr(value))
