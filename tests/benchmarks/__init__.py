"""`make bench`: speed and memory, on an invented cluster of any size."""
