"""Snapshot and pod in, result out. No I/O and no clock."""
