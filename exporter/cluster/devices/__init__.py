"""Dynamic resource allocation: the devices that slices publish, who holds them, and the scheduler's search."""
