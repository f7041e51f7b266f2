"""Keeps the probes evaluated: their set, the loop, and the writes of status and Events.

One thread does all evaluation, in turns of about 25 ms, and publishes results between turns. The next turn goes to the
namespace that has used the least time (fair_share.py). A count is never interrupted, and its budget of steps bounds it.
`survive` and scenarios are generators, and scenarios get the turns that no probe wants.

kopf applies each change to a probe at once. A periodic list has the last word on the set of probes, because kopf can
miss a deletion. Statuses and the probes' Events share one rate limit, and the workloads' Events have another.
"""
