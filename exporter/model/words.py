"""Small pieces of English that many messages need."""

import difflib
import re
from collections.abc import Iterable, Sequence


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 pod" and "2,000 pods"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def agreeing(number: int, singular: str, plural: str) -> str:
    """Return the form of a verb or pronoun that goes with a number."""
    return singular if number == 1 else plural


def counted_with(number: int, noun: str, singular: str, plural: str) -> str:
    """Return a number with its noun and verb, as in "1 pod stays" and "2 pods stay"."""
    return f"{counted(number, noun)} {agreeing(number, singular, plural)}"


def more_pods_fit(number: int) -> str:
    """Return "no more pods fit", "1 more pod fits" or "2 more pods fit"."""
    return counted_with(number, "more pod", "fits", "fit") if number else "no more pods fit"


def named(noun: str, names: list[str], most: int) -> str:
    """Return names with their noun, as in "pool a" and "pools a, b and 3 more"."""
    return f"{noun}{'s' * (len(names) != 1)} {first_few(names, most)}"


def joined(parts: Sequence[str], last: str = " and ") -> str:
    """Return a list such as "a, b and c"."""
    return last.join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def first_few(names: list[str], most: int) -> str:
    """Return a list such as "a, b and 3 more"."""
    return joined([*names[:most], *[f"{len(names) - most:,} more"] * bool(names[most:])]) if names else ""


def as_sentence(text: str) -> str:
    """Capitalise the text and end it with a full stop. A field's name, such as groupBy, keeps its spelling."""
    first_word = text.partition(" ")[0]
    capitalised = text[:1].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text
    return capitalised if text.endswith((".", "?")) else f"{capitalised}."


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the known word that was probably meant. `cutoff` is the least similarity, from 0 to 1."""
    by_spelling = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(re.sub(r"[_\s]", "", word[:100].lower()), by_spelling, n=1, cutoff=cutoff)
    return by_spelling[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7, otherwise: str = "") -> str:
    """Return a suggestion to append to a message. If no known word is close, it is the other advice or nothing."""
    advice = f"did you mean {meant}?" if (meant := closest(word, known, cutoff)) else otherwise
    return advice and f"; {advice}"
