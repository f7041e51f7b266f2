"""Keeps the probes evaluated: their set, the loop, and the writes of status and Events."""
