"""A naive scheduler over plain dictionaries: one pod and one node at a time, sharing no code with the product."""
