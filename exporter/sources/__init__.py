"""Fills the cluster state from an API server or from files."""
