"""Plays out what the cluster would do: its controllers, evictions and losses, in several orders, to a verdict."""
