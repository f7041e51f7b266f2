"""Reads clusters, manifests and snapshots from files."""
