"""Errors as the one line that a user reads."""


def describe(error: Exception) -> str:
    """An error as one line."""
    named = isinstance(error, OSError) and error.filename
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
    return " ".join(text.splitlines())
