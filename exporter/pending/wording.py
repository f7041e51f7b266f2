"""Reads the scheduler's own message, for a pod that our filters cannot or need not explain."""

from __future__ import annotations

import re
from functools import lru_cache

from exporter.fit.filters import (
    PLUGINS,
    dynamic_resources,
    node_affinity,
    node_unschedulable,
    node_volume_limits,
    taint_toleration,
)
from exporter.fit.filters.node_resources_fit import INSUFFICIENT
from exporter.fit.rules import SCHEDULER_ERROR, Reason

OTHER = Reason("Other", "")

_ELIGIBILITY = (taint_toleration.UNTOLERATED, node_unschedulable.CORDONED, node_affinity.MISMATCH)
_BY_TEXT = {reason.text: reason for plugin in PLUGINS for reason in plugin.reasons}
_TAIL = re.compile(r"(?<=\.) (no new claims to deallocate|still not schedulable|preemption:|not found).*", re.DOTALL)


def without_tail(message: str) -> str:
    """Cut what preemption tried from the scheduler's message, since that is no part of the reason."""
    return _TAIL.sub("", message)


def nodes_tried(message: str) -> int | None:
    if match := re.match(r"0/(\d{1,9}) nodes are available", message):
        return int(match[1])
    return 0 if message.startswith("no nodes available") else None


def _reason(text: str) -> Reason:
    if text == "Too many pods" or re.fullmatch(r"Insufficient \S{1,320}", text):
        return Reason(INSUFFICIENT, "", text.rpartition(" ")[2])
    if text.startswith("node(s) had untolerated taint"):  # before 1.34.3 it names the taint
        return taint_toleration.UNTOLERATED
    if text.endswith("CSI driver is not installed on the node"):
        return Reason(node_volume_limits.DRIVER_MISSING, "")
    return _BY_TEXT.get(text, OTHER)


@lru_cache(maxsize=256)
def stated_cause(message: str) -> Reason:
    """The reason given for most nodes. Those that the pod was never meant for count only if there are no others."""
    entries = without_tail(message).partition("nodes are available: ")[2].removesuffix(".")
    counted = [(int(count), _reason(text)) for count, text in re.findall(r"(?:^|, )(\d{1,9}) ([^,]+)", entries)]
    if message.startswith("running "):
        return Reason(SCHEDULER_ERROR, "")
    if re.search(r"device class \S+ does not exist", entries):
        return Reason(dynamic_resources.CLASS_MISSING, "")
    if not counted:
        return Reason("ClaimUnavailable", "") if re.search("persistentvolume|resourceclaim", entries, re.I) else OTHER
    ineligible = [reason.label for reason in _ELIGIBILITY]
    _, reason = min(counted, key=lambda entry: (entry[1].label in ineligible, -entry[0], entry[1]))
    return reason._replace(text="")
