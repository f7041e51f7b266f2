"""The Helm chart, and the plain manifests that `python -m deploy.generate` renders from it."""
