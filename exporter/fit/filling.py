"""Shares out a number of copies per domain among the domain's nodes."""

from __future__ import annotations

import numpy as np

from exporter.cluster.columns import Ints, sum_by

_BITS = 21  # of each part of a sort key
_PART = (1 << _BITS) - 1


def _in_turn(room: Ints, domain: Ints, take: Ints, preference: Ints) -> Ints:
    """Within each domain give each node all its room, the highest preference first, until `take` is reached."""
    nodes = ((room > 0) & (take > 0)[domain]).nonzero()[0]
    # Sorting one distinct integer per node is several times faster than a stable sort by two keys.
    keys = (domain[nodes] % len(take)) << 2 * _BITS | (_PART - np.minimum(preference[nodes], _PART)) << _BITS | nodes
    keys.sort()
    nodes, domains = keys & _PART, keys >> 2 * _BITS
    offered = room[nodes]
    totals = sum_by(domains, offered, len(take))
    ahead = offered.cumsum() - offered - (totals.cumsum() - totals)[domains]
    given = np.zeros(len(room), np.int64)
    given[nodes] = np.minimum(np.maximum(take[domains] - ahead, 0), offered)
    return given


def fill_evenly(room: Ints, domain: Ints, take: Ints, start: Ints | int = 0) -> Ints:
    """Raise the lowest nodes first, counting from `start`; the last copies go where most room is."""

    def at(level: Ints) -> Ints:
        given: Ints = np.minimum(np.maximum(level[domain] - start, 0), room)
        return given

    level = np.zeros(len(take), np.int64)  # per domain, the highest that `take` can bring every node up to
    highest = min(int(room.max(initial=0)), int(take.max(initial=0))) + int(np.max(start, initial=0))
    for bit in reversed(range(highest.bit_length())):
        trial = level + (1 << bit)
        level = np.where(sum_by(domain, at(trial), len(take)) <= take, trial, level)
    given = at(level)
    left = take - sum_by(domain, given, len(take))
    return given + _in_turn(at(level + 1) - given, domain, left, room) if left.any() else given


def fill_piled(room: Ints, domain: Ints, take: Ints, start: Ints | int = 0) -> Ints:
    """Fill one node after another, those that are ahead first."""
    return _in_turn(room, domain, take, room + start)


def take_evenly(room: Ints, limit: int | None, start: Ints | int = 0) -> Ints:
    """All of `room`, or `limit` of it spread evenly."""
    if limit is None or limit >= room.sum():
        return room
    roomy = room > 0
    if isinstance(start, int) and limit <= np.count_nonzero(roomy):  # at most one each: no levels to search
        keys = np.minimum(room, _PART) << _BITS | np.arange(_PART, _PART - len(room), -1)
        given = np.zeros(len(room), np.int64)
        given[_PART - (np.partition(keys, -limit)[len(keys) - limit :] & _PART)] = 1
        return given
    return fill_evenly(room, np.zeros(len(room), np.int64), np.array([limit]), start)
