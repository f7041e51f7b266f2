"""The error whose text is meant for the user."""

_SHOWN_CHARACTERS = 80


class InputError(ValueError):
    """Something a user supplied cannot be used; the message names the cause."""


def shown(value: object) -> str:
    """Quote a user's value for a message, short and on one line."""
    text = value if isinstance(value, str) else repr(value)
    if len(text) > _SHOWN_CHARACTERS:
        text = text[:_SHOWN_CHARACTERS] + "..."
    return repr(text) if isinstance(value, str) else text


def first_few(names: list[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def printable(text: str) -> str:
    """The text on one line, with whatever could steer a terminal written as an escape sequence, such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)
