"""Workloads and label selectors as kubectl's users type them."""

import re
from collections.abc import Collection

from exporter.model import kinds
from exporter.model.errors import InputError, shown
from exporter.model.selectors import LabelSelector, Requirement
from exporter.model.workloads import WorkloadRef
from exporter.schema.selectors import check_label_selector

_SHORT_NAMES = {"deploy": "Deployment", "sts": "StatefulSet", "rs": "ReplicaSet", "cj": "CronJob"}
_WORKLOAD_NAMES = _SHORT_NAMES | {
    word: name for name, kind in kinds.WORKLOAD_KINDS.items() for word in (name.lower(), kind.plural)
}
_REQUIREMENT = re.compile(
    r"""\s*(?: !\s*(?P<absent>[^\s,=!()]+)
    | (?P<key>[^\s,=!()]+)
      (?: \s*(?P<sign>==|=|!=)\s*(?P<value>[^\s,=!()]*) | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\) )?
    )\s*(?:,|$)""",
    re.VERBOSE,
)


def parse_workload(text: str, allowed: Collection[str], flag: str) -> WorkloadRef:
    word, _, name = text.partition("/")
    kind = _WORKLOAD_NAMES.get(word.lower().partition(".")[0], "")
    if kind not in allowed or not name:
        raise InputError(f"{flag}: expected KIND/NAME, where KIND is one of {', '.join(allowed)}")
    return WorkloadRef(kind, name)


def _requirement(match: re.Match[str]) -> Requirement:
    if match["sign"]:
        return Requirement(match["key"], "NotIn" if match["sign"] == "!=" else "In", (match["value"],))
    if match["word"]:
        values = tuple(each.strip() for each in match["values"].split(","))
        return Requirement(match["key"], "In" if match["word"] == "in" else "NotIn", values)
    return Requirement(match["absent"], "DoesNotExist") if match["absent"] else Requirement(match["key"], "Exists")


def parse_selector(text: str, flag: str) -> LabelSelector:
    """An empty one is refused, since that is what an unset shell variable gives."""
    requirements: list[Requirement] = []
    position = 0
    while position < len(text) or not requirements:
        if not (match := _REQUIREMENT.match(text, position)):
            raise InputError(f"{flag}: {shown(text)} is not a label selector, such as pool=old or 'zone in (a,b)'")
        requirements.append(_requirement(match))
        position = match.end()
    selector = LabelSelector(match_expressions=tuple(requirements))
    check_label_selector(selector, flag)
    return selector
