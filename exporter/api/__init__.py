"""Reads the cluster from an API server, and writes statuses and Events to it."""
