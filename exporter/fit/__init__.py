"""Snapshot and pod in, result out. No I/O and no clock.

Each module in filters/ mirrors a scheduler plugin, and yields rules of a few shapes (rules.py). placement.py knows
only those shapes, and counts by the ones that bind:

- NodeMask and NodeCap, as from a taint or free cpu: the minimum over columns. This is exact.
- Those and one Spread or DomainCap: a closed form for each domain. This is exact.
- A Spread within the domains of another, as hosts in zones: bounds on where any order ends, exact where they meet.
- A Contest, in which nodes draw on overlapping pools of devices: exact if all orders can be tried, and agree.
- A FirstPodAnchor, as with affinity to the pod's own kind: one count for each domain that the first copy could get.
- Any other mix: trials in the order of the scheduler's scores, and the lowest total. This is not exact.

The message comes from asking each rule, in the scheduler's order, which nodes refuse one more copy.

A node's "room" is the copies that it would take by the filters that look at that node alone. An "eligible" node passes
the filters for cordons, names, taints and node affinity. A "cell" is the nodes that share a domain for each of several
topology keys.
"""
