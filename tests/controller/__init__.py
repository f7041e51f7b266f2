"""The controller's parts that need no API server."""
