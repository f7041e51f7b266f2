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


def printable(text: str) -> str:
    """The text on one line, with whatever could steer a terminal written as an escape sequence, such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)


class NotFoundError(InputError):
    """A question names a workload, namespace, node or label that the cluster does not have."""
