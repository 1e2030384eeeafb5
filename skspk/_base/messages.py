"""Quoting users' input in an error message."""

_LONGEST_QUOTE = 80  # so that a message may quote two things, and stay under 200 characters of them


def shorten(text: object, longest: int = _LONGEST_QUOTE) -> str:
    """Give the two ends of a long text, as a path is known by its end and a line by its start."""
    text, half = str(text), (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def name_file(file: object) -> str:
    """Name the file that a message is about. It gets more room, as users must find it."""
    return shorten(file, 180)


def quote(value: object) -> str:
    """Like ``repr``, but never long."""
    return shorten(repr(value))
