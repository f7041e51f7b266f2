"""Plays out what the cluster would do: its controllers, evictions and losses, in several orders, to a verdict.

A trial keeps what no filter sees: the quota that is left, the volumes that claims have been given, and each DaemonSet
pod's node. It is a generator, so that the exporter can stop between any two steps.

The pod table cannot change during a trial, so every pod that may come to exist has a row reserved beforehand. An
evicted pod's row usually stands for its replacement too. replacements.py reserves another row only where the controller
would make a different pod, or where an affinity term would see the pod that stays Terminating.

A "bystander" is a Pending pod that the question is not about. A "tied" pod is not replaced when its domain is lost,
whatever room there is. A "whole" is a gang or a queued job, whose pods are of use only together.
"""
