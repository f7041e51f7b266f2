"""The installed command against a real API server, under the shipped RBAC."""
