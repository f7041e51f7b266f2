"""Template in, the pod as the API server would store it out; and what the quotas admit."""
