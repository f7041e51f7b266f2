"""What kubectl makes of a YAML value without quotes. Its parser is go-yaml, whose rules are not PyYAML's."""

from __future__ import annotations

import math
import re
from functools import lru_cache

from exporter.schema.parts import plain_number

LONGEST_NUMBER = 64

_WORDS: dict[str, object] = {
    spelling: value
    for value, words in {None: ("", "~", "null"), True: ("true", "yes", "on"), False: ("false", "no", "off")}.items()
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0o?[0-7]+|0b[01]+|0|[1-9][0-9]*)", re.IGNORECASE)
_OLD_OCTAL = re.compile(r"[-+]?0[0-7]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")

# kubectl reads these as booleans everywhere, and then refuses `name: n`. Here they stay text, but in boolean fields.
LETTERS = {"y": True, "Y": True, "n": False, "N": False}
BOOLEAN_FIELDS = frozenset(
    """adminAccess allowMultipleAllocations allowPrivilegeEscalation allNodes attachRequired
    automountServiceAccountToken bindsToNode blockOwnerDeletion bool controller dynamicStableScale enableServiceLinks
    globalDefault hostIPC hostNetwork hostPID hostProcess hostUsers manualSelector optional paused
    perDeviceNodeSelection perNodeMetrics privileged readOnly readOnlyRootFilesystem runAsNonRoot
    setHostnameAsFQDN shareProcessNamespace stdin stdinOnce storageCapacity suspend toHPAMax tty unschedulable
    chapAuthDiscovery chapAuthSession sslEnabled""".split()  # noqa: SIM905 (as a list it would fill the page)
)


@lru_cache(maxsize=4096)
def plain_scalar(text: str) -> object:
    """Return the value of a scalar without quotes. Dates and 12:30 stay text."""
    if text in _WORDS:
        return _WORDS[text]
    digits = text.replace("_", "") if text[0] in "+-0123456789" else text
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if _OLD_OCTAL.fullmatch(digits) else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return plain_number(number)
    return text


@lru_cache(maxsize=4096)
def plain_key(text: str) -> str:
    """Return a key without quotes as text. JSON's keys are text, so `on:` arrives as "true"."""
    value = plain_scalar(text) if len(text) <= LONGEST_NUMBER else text
    return text if value is None or isinstance(value, str) else str(value).lower()
