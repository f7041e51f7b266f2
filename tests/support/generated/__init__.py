"""Seeded random clusters, and a slow reference to compare with. `PROPERTY_SCALE=20` tries 20 times more."""
