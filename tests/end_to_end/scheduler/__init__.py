"""Particular answers, each compared with what the real scheduler and API server then do."""
