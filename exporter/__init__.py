"""Counts how many more copies of a pod a Kubernetes cluster would take. There is no public Python API."""
