"""The CapacityProbe: its spec, its evaluation and its status."""
