"""Sorts the refusals that controllers report in a ReplicaFailure condition by the kind of policy behind them."""

from __future__ import annotations

RESOURCE_QUOTA = "ResourceQuota"
# The words by which each policy shows in the API server's message. The first that is found decides.
_POLICIES = {
    "admission webhook": "Webhook",
    "failed calling webhook": "Webhook",
    "ValidatingAdmissionPolicy": "ValidatingAdmissionPolicy",
    "violates PodSecurity": "PodSecurity",
    "security context constraint": "SecurityContextConstraints",
    "error looking up service account": "ServiceAccount",
    **dict.fromkeys(("exceeded quota", "failed quota", "status unknown for quota"), RESOURCE_QUOTA),
}


def telling_words(message: str) -> str:
    """The part of a refusal that names its kind of policy. The rest can quote the pod's template."""
    return next((words for words in _POLICIES if words in message), "")


def policy_behind(message: str) -> str:
    return _POLICIES.get(telling_words(message), "ReplicaFailure")
