"""Reads the cluster from an API server, and writes statuses and Events to it.

Our client and kopf's are both made from one Access (access.py). The Python client's own kubeconfig loader is not used,
because it differs from kubectl's in whom it acts as, quotes secrets in its errors, and does not verify an OIDC issuer.

A thread for each kind lists into a new store, swaps it in when it is whole, and then watches (reflector.py). A request
for /version every few seconds dates the snapshots of a quiet cluster.
"""
